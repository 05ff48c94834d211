package main

import (
	"context"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// runHub loops for good. pass returns when it next wants to run.
func runHub(hub *transport.Hub, alarm *udp.Alarm, pass func(now transport.Time) transport.Time) {
	for {
		now := udp.Now()
		hub.Poll(now)
		next := pass(now)
		alarm.Sleep(context.Background(), min(next, hub.Flush(udp.Now())))
	}
}

// listenThwonk starts a server with default settings, whose lobby moves every
// connection to one worker. The caller runs the worker.
func listenThwonk() (url transport.URL, worker *transport.Hub, alarm *udp.Alarm, err error) {
	lobbyAlarm, alarm := udp.NewAlarm(), udp.NewAlarm()
	server, err := udp.Listen(anyLoopbackPort, transport.NewPrivateKey(), udp.Config{}, lobbyAlarm.Wake)
	if err != nil {
		return url, nil, nil, err
	}
	worker = server.NewHub(alarm.Wake)
	go runHub(server.Lobby(), lobbyAlarm, func(transport.Time) transport.Time {
		for event := range server.Lobby().Events() {
			event.Conn.Move(worker)
		}
		return transport.Never
	})
	return server.URL(), worker, alarm, nil
}

// receiveAll passes on each message that has arrived, and the reason of any connection that has closed.
func receiveAll(hub *transport.Hub, receive func(*transport.Conn, []byte), fail func(error)) {
	for event := range hub.Events() {
		conn := event.Conn
		for payload, ok := conn.Receive(); ok; payload, ok = conn.Receive() {
			receive(conn, payload)
		}
		if event.Kind == transport.Closed {
			fail(conn.Reason())
		}
	}
}

func thwonkFlow(f *flow) (send func([]byte), err error) {
	url, worker, workerAlarm, err := listenThwonk()
	if err != nil {
		return nil, err
	}
	go runHub(worker, workerAlarm, func(transport.Time) transport.Time {
		receiveAll(worker, func(_ *transport.Conn, payload []byte) { f.receive(payload) }, f.fail)
		return transport.Never
	})

	if url.Address, err = f.relayTo(url.Address); err != nil {
		return nil, err
	}
	alarm := udp.NewAlarm()
	client, err := udp.Dial(url, transport.Config{}, alarm.Wake)
	if err != nil {
		return nil, err
	}
	outbox := make(chan []byte, latencyMessages)
	go runHub(client.Hub, alarm, func(transport.Time) transport.Time {
		receiveAll(client.Hub, func(*transport.Conn, []byte) {}, f.fail)
		for len(outbox) > 0 {
			f.fail(client.Conn.Send(transport.Message{Body: <-outbox}))
		}
		return transport.Never
	})
	return func(message []byte) {
		outbox <- message
		alarm.Wake()
	}, nil
}
