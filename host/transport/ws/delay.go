package ws

import (
	"bytes"
	"math/rand/v2"
	"time"
)

// maxDelayed bounds the messages that an impaired WebSocket holds in each direction.
const maxDelayed = 256

// delayed returns a function that passes messages on in order, after the latency
// of Config.Impair, and one to call last, which waits for them.
func (s *Server) delayed(pass func([]byte)) (send func([]byte), flush func()) {
	impair := s.config.Impair
	if impair.Latency == 0 && impair.Jitter == 0 {
		return pass, func() {}
	}
	type late struct {
		message []byte
		due     time.Time
	}
	line, done := make(chan late, maxDelayed), make(chan struct{})
	go func() {
		defer close(done)
		for next := range line {
			time.Sleep(time.Until(next.due))
			pass(next.message)
		}
	}()
	send = func(message []byte) {
		line <- late{bytes.Clone(message), time.Now().Add(impair.Latency + rand.N(impair.Jitter+1))}
	}
	return send, func() {
		close(line)
		<-done
	}
}
