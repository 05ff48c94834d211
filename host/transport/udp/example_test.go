package udp_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// run is the loop of every goroutine that owns a hub.
func run(ctx context.Context, hub *transport.Hub, alarm *udp.Alarm, handle func(transport.Event)) {
	for {
		hub.Poll(udp.Now())
		for event := range hub.Events() {
			handle(event)
		}
		if !alarm.Sleep(ctx, hub.Flush(udp.Now())) {
			return
		}
	}
}

// A lobby reads each client's name and moves the client to a worker, which answers it.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	defer loops.Wait()

	lobbyAlarm, workerAlarm := udp.NewAlarm(), udp.NewAlarm()
	server, err := udp.Listen("127.0.0.1:0", transport.NewPrivateKey(), udp.Config{}, lobbyAlarm.Wake)
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	worker := server.NewHub(workerAlarm.Wake)

	loops.Go(func() {
		run(ctx, server.Lobby(), lobbyAlarm, func(event transport.Event) {
			if name, ok := event.Conn.Receive(); ok {
				event.Conn.Data = string(name)
				event.Conn.Move(worker)
			}
		})
	})
	loops.Go(func() {
		run(ctx, worker, workerAlarm, func(event transport.Event) {
			conn := event.Conn
			for payload, ok := conn.Receive(); ok; payload, ok = conn.Receive() {
				_ = conn.Send(transport.Message{Header: fmt.Append(nil, conn.Data, " said "), Body: payload})
				conn.Close(transport.CodeApplication, "goodbye")
			}
		})
	})

	alarm := udp.NewAlarm()
	client, err := udp.Dial(server.URL(), transport.Config{}, alarm.Wake)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	run(ctx, client.Hub, alarm, func(event transport.Event) {
		switch conn := event.Conn; event.Kind {
		case transport.Opened:
			_ = conn.Send(transport.Message{Body: []byte("red")})
			_ = conn.Send(transport.Message{Body: []byte("hello")})
		case transport.Readable:
			for payload, ok := conn.Receive(); ok; payload, ok = conn.Receive() {
				fmt.Println(string(payload))
			}
		case transport.Closed:
			fmt.Println(conn.Reason())
			stop()
		}
	})
	// Output:
	// red said hello
	// closed by the peer (code 32): "goodbye"
}
