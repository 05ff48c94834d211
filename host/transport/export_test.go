package transport

// StartingAt returns the settings with packet numbers and message IDs starting at first.
func (c Config) StartingAt(first int64) Config {
	c.firstNumber = first
	return c
}

// ReceiveWindow is the bound on Held.
const ReceiveWindow = receiveWindow

// Held returns the cost of the reliable messages that c has received and not handed on.
func (c *Conn) Held() int { return c.in.held }

// Leftovers counts what c keeps about messages. It is zero once all are settled and read.
func (c *Conn) Leftovers() int {
	return c.in.held + c.in.assembling + c.in.untracked + len(c.in.early) + len(c.in.newest) + c.out.queued + c.out.untracked +
		c.out.started + int(c.out.filled) + len(c.out.latest) + len(c.out.timers) + c.out.resends.size
}

// SendFrames seals any bytes as the frames of a packet, as a faulty peer might.
func (c *Conn) SendFrames(frames []byte, now Time) {
	c.sendPacket(append(c.beginPacket(), frames...), c.path, false, now)
}
