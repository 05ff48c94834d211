// Package chattypes holds the chat plugin's messages and classes. It imports
// abi and sdk/plugin.
package chattypes
