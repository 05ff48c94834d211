package transport

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
	"time"
)

const recordVectorsFile = "../../testdata/vectors/websocket.json"

type recordVector struct {
	Name   string         `json:"name"`
	Fields map[string]any `json:"fields,omitempty"`
	Bytes  hexBytes       `json:"bytes"`
	// read is what the server makes of it, if a client may send it.
	read *record
}

func recordVectors() (records, malformed []recordVector) {
	type fields = map[string]any
	binding, secret := [32]byte(bytes.Repeat([]byte{0xb1}, 32)), [32]byte(bytes.Repeat([]byte{0x5e}, 32))
	short, long := []byte{8}, bytes.Repeat([]byte{7}, 200)
	const clock, text = 1_800_000_000_000_000, "à bientôt"
	records = []recordVector{
		{"frame", fields{"frame": hexBytes(short)}, appendRecord(nil, recordFrame, short), &record{data: short}},
		{"frame", fields{"frame": hexBytes(long)}, appendRecord(nil, recordFrame, long), &record{data: long}},
		{"open", fields{"version": 1}, appendRecord(nil, recordOpen, []byte{1}), &record{extra: 1}},
		{"open", fields{"version": 1, "secret": hexBytes(secret[:]), "received": 300},
			appendNumbers(nil, recordOpen, append([]byte{1}, secret[:]...), 300), &record{data: secret[:], number: 300, extra: 1}},
		{"hello", fields{"binding": hexBytes(binding[:]), "secret": hexBytes(secret[:]), "received": 129, "timeout": 5000, "grace": 30000},
			appendHelloRecord(nil, binding, secret, 129, 5*time.Second, 30*time.Second), nil},
		{"ack", fields{"count": uint64(1 << 32), "delay": 125}, appendNumbers(nil, recordAck, nil, 1<<32, 125), &record{number: 1 << 32, extra: 125}},
		{"ping", fields{"value": uint64(clock)}, appendNumbers(nil, recordPing, nil, clock), &record{number: clock}},
		{"pong", fields{"value": uint64(clock)}, appendNumbers(nil, recordPong, nil, clock), &record{number: clock}},
		{"close", fields{"code": 0, "text": ""}, appendCloseRecord(nil, Reason{}), &record{}},
		{"close", fields{"code": 32, "text": text}, appendCloseRecord(nil, Reason{Code: 32, Text: text}), &record{number: 32, data: []byte(text)}},
	}
	return records, []recordVector{
		{Name: "a kind with no length", Bytes: []byte{recordFrame}},
		{Name: "a length that does not end", Bytes: []byte{recordFrame, 0x80}},
		{Name: "a record longer than its message", Bytes: []byte{recordFrame, 2, 8}},
		{Name: "an ack with no delay", Bytes: appendNumbers(nil, recordAck, nil, 1)},
		{Name: "a ping with no value", Bytes: appendNumbers(nil, recordPing, nil)},
		{Name: "a close with no code", Bytes: appendRecord(nil, recordClose, nil)},
	}
}

func TestRecordVectors(t *testing.T) {
	records, malformed := recordVectors()
	text, err := json.MarshalIndent(map[string]any{"records": records, "malformed": malformed}, "", "  ")
	if text = append(text, '\n'); err == nil && *update {
		err = os.WriteFile(recordVectorsFile, text, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if golden, err := os.ReadFile(recordVectorsFile); err != nil || !bytes.Equal(golden, text) {
		t.Errorf("the records differ from %s (%v)", recordVectorsFile, err)
	}
	for _, v := range records {
		var got record
		rest, err := got.parse(v.Bytes)
		if want := v.read; err != nil || len(rest) > 0 ||
			want != nil && (got.number != want.number || got.extra != want.extra || !bytes.Equal(got.data, want.data)) {
			t.Errorf("%x is read as %+v, with %x left: %v", v.Bytes, got, rest, err)
		}
	}
	for _, v := range malformed {
		if checkRecords(v.Bytes) == nil {
			t.Errorf("%s is accepted", v.Name)
		}
	}
}
