//go:build unix

package main

import (
	"io"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// serveThwonk sends each message on its own, and handles inputs as they come.
func serveThwonk(s *fanoutServer) (string, error) {
	url, worker, alarm, err := listenThwonk()
	if err != nil {
		return "", err
	}
	tickAt, joined, message := transport.Never, 0, make([]byte, messageSize)
	go runHub(worker, alarm, func(now transport.Time) transport.Time {
		receiveAll(worker, func(conn *transport.Conn, input []byte) {
			if conn.Data == nil {
				conn.Data = new(uint64)
				if joined++; joined == fanoutClients {
					tickAt = now
				}
			}
			s.receive(input, conn.Data.(*uint64))
		}, fatal)
		if now < tickAt {
			return tickAt
		}
		first, ok := s.beginTick()
		if !ok {
			tickAt = transport.Never
			return tickAt
		}
		for _, conn := range worker.Conns() {
			for i := range uint64(messagesPerTick) {
				fatal(conn.Send(transport.Message{Body: fillNumbered(message, first+i)}))
			}
		}
		tickAt = nextTick(tickAt, now)
		return tickAt
	})
	return url.String(), nil
}

// nextTick passes over the ticks that were missed, as the peers' time.Ticker does.
func nextTick(due, now transport.Time) transport.Time {
	return now.Add(fanoutTick - now.Sub(due)%fanoutTick)
}

func joinThwonk(address string, phase time.Duration, c *fanoutClient) error {
	url, err := transport.ParseURL(address)
	if err != nil {
		return err
	}
	alarm := udp.NewAlarm()
	client, err := udp.Dial(url, transport.Config{}, alarm.Wake)
	if err != nil {
		return err
	}
	tickAt := udp.Now().Add(phase)
	go runHub(client.Hub, alarm, func(now transport.Time) transport.Time {
		receiveAll(client.Hub, func(_ *transport.Conn, message []byte) { c.receive(message) }, fatal)
		if now >= tickAt {
			fatal(client.Conn.Send(transport.Message{Body: c.nextInput()}))
			tickAt = nextTick(tickAt, now)
		}
		return tickAt
	})
	return nil
}

// serve reads each stream on a goroutine of its own, and writes each tick's messages in one call.
func (p streamPeer) serve(s *fanoutServer) (string, error) {
	address, accept, err := p.listen()
	if err != nil {
		return "", err
	}
	go func() {
		streams := make([]io.ReadWriter, fanoutClients)
		for i := range streams {
			stream, err := accept()
			fatal(err)
			streams[i] = stream
			go func() {
				// A stream breaks when the clients exit. Sooner, and they or the count of inputs fail the run.
				for input, next := make([]byte, inputSize), uint64(0); ; {
					if _, err := io.ReadFull(stream, input); err != nil {
						return
					}
					s.receive(input, &next)
				}
			}()
		}
		batch := make([]byte, messagesPerTick*messageSize)
		for range time.Tick(fanoutTick) {
			first, ok := s.beginTick()
			if !ok {
				return
			}
			for _, stream := range streams {
				for i := range uint64(messagesPerTick) {
					fillNumbered(batch[i*messageSize:][:messageSize], first+i)
				}
				_, err := stream.Write(batch)
				fatal(err)
			}
		}
	}()
	return address, nil
}

func (p streamPeer) join(address string, phase time.Duration, c *fanoutClient) error {
	firstTick := time.Now().Add(phase)
	stream, err := p.dial(address)
	if err != nil {
		return err
	}
	go func() {
		for batch := make([]byte, messagesPerTick*messageSize); ; {
			_, err := io.ReadFull(stream, batch)
			fatal(err)
			for i := range messagesPerTick {
				c.receive(batch[i*messageSize:][:messageSize])
			}
		}
	}()
	go func() {
		time.Sleep(time.Until(firstTick))
		for range time.Tick(fanoutTick) {
			_, err := stream.Write(c.nextInput())
			fatal(err)
		}
	}()
	return nil
}
