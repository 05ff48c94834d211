package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
)

// installColyseus returns the peer's folder, and installs its packages if they are missing or old.
func installColyseus() (folder string, err error) {
	folder = sourcePath("colyseus")
	if exec.Command("npm", "ls", "--prefix", folder).Run() != nil {
		if output, err := exec.Command("npm", "ci", "--prefix", folder).CombinedOutput(); err != nil {
			return "", fmt.Errorf("npm ci in %s: %w\n%s", folder, err, output)
		}
	}
	return folder, nil
}

// runColyseus replays a crowd in Node.
func runColyseus(c *crowd, floats, script string) (cost tickCost, err error) {
	folder, err := installColyseus()
	if err != nil {
		return cost, err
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
