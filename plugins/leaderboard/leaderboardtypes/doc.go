// Package leaderboardtypes holds the leaderboard plugin's messages and classes.
// It imports abi and sdk/plugin.
package leaderboardtypes
