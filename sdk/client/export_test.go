package client

// Nodes returns the other nodes that the client has been told of.
func (c *Client) Nodes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes
}
