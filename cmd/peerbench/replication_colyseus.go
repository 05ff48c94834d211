package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// runColyseus replays a crowd in Node, and installs the peer if this is its first run.
func runColyseus(c *crowd, floats, script string) (cost tickCost, err error) {
	_, file, _, _ := runtime.Caller(0)
	folder := filepath.Join(filepath.Dir(file), "colyseus")
	if _, err := os.Stat(filepath.Join(folder, "node_modules", ".package-lock.json")); errors.Is(err, fs.ErrNotExist) {
		install := exec.Command("npm", "ci")
		install.Dir = folder
		if output, err := install.CombinedOutput(); err != nil {
			return cost, fmt.Errorf("npm ci in %s: %w\n%s", folder, err, output)
		}
	}
	if err := c.save(script); err != nil {
		return cost, err
	}
	node := exec.Command("node", "--expose-gc", "peer.js", script, floats)
	node.Dir, node.Stderr = folder, os.Stderr
	output, err := node.Output()
	if err != nil {
		return cost, err
	}
	return cost, json.Unmarshal(output, &cost)
}
