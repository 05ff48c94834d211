package transport

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"
)

const vectorsFile = "../../testdata/vectors/transport.json"

var update = flag.Bool("update", false, "rewrite the golden vectors, after a deliberate change of the protocol")

type hexBytes []byte

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type vectors struct {
	ServerPrivate   hexBytes       `json:"serverPrivate"`
	ServerPublic    hexBytes       `json:"serverPublic"`
	ClientEphemeral hexBytes       `json:"clientEphemeralPrivate"`
	Binding         hexBytes       `json:"binding"`
	Packets         []packetVector `json:"packets"`
	Frames          []frameVector  `json:"frames"`
	Expansions      []expansion    `json:"expansions"`
}

type packetVector struct {
	Kind  string   `json:"kind"`
	Plain hexBytes `json:"plain,omitempty"`
	Bytes hexBytes `json:"bytes"`
}

// frameVector says in words what its bytes mean.
type frameVector struct {
	Means string   `json:"means"`
	Bytes hexBytes `json:"bytes"`
}

type expansion struct {
	Bits     int    `json:"bits"`
	Low      uint32 `json:"low"`
	Expected int64  `json:"expected"`
	Full     int64  `json:"full"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readVectors(t testing.TB) (v vectors) {
	if err := json.Unmarshal(must(os.ReadFile(vectorsFile)), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// converse runs one connection from hello to close, and fills in what it sent.
func converse(t *testing.T, v *vectors) {
	l := newLoopback(t)
	public := l.key.Public()
	v.ServerPrivate, v.ServerPublic, v.Packets = l.key[:], public[:], nil
	kinds := []string{packetHello: "hello", "cookie", "welcome", "refusal", "to server", "to client", "reset"}
	l.tap = func(packet []byte) bool {
		v.Packets = append(v.Packets, packetVector{Kind: kinds[packet[0]], Bytes: bytes.Clone(packet)})
		return true
	}
	client, server := l.connect(Config{Random: bytes.NewReader(v.ClientEphemeral)})
	v.Binding = client.binding[:]
	_ = client.Send(Message{Body: []byte("hello")})
	_ = client.Send(Message{Body: []byte("north"), Delivery: Latest, Key: 300})
	l.tick(10 * time.Millisecond)
	_ = server.Send(Message{Body: bytes.Repeat([]byte("0123456789"), 120), Lane: 3})
	server.Close(CodeApplication, "bye")
	for range 3 {
		l.tick(maxAckDelay)
	}
	l.tick(0)
	client.SendFrames([]byte{framePing}, l.now)
	for i, plain := range openByHand(t, *v) {
		v.Packets[i].Plain = plain
	}
}

// openByHand follows docs/protocol.md with the standard library alone, and returns what each packet seals.
func openByHand(t *testing.T, v vectors) (plains [][]byte) {
	private := must(ecdh.X25519().NewPrivateKey(v.ClientEphemeral))
	hash := append([]byte("Noise_NK_25519_AESGCM_SHA256"), 0, 0, 0, 0)
	chain, key := hash, []byte(nil)
	mixHash := func(data []byte) {
		sum := sha256.Sum256(slices.Concat(hash, data))
		hash = sum[:]
	}
	derive := func(secret []byte) {
		both := must(hkdf.Key(sha256.New, secret, chain, "", 64))
		chain, key = both[:32], both[32:]
	}
	agree := func(public []byte) { derive(must(private.ECDH(must(ecdh.X25519().NewPublicKey(public))))) }
	open := func(key, number, sealed, header []byte) []byte {
		return must(must(cipher.NewGCM(must(aes.NewCipher(key)))).Open(nil, append(make([]byte, 12-len(number)), number...), sealed, header))
	}

	mixHash([]byte("thwonk/1"))
	mixHash(v.ServerPublic)
	mixHash(private.PublicKey().Bytes())
	agree(v.ServerPublic)
	for _, packet := range v.Packets {
		var plain []byte
		switch p := packet.Bytes; packet.Kind {
		case "hello":
			if open(key, nil, p[50:66], hash); binary.BigEndian.Uint64(p[2:]) != 0 {
				mixHash(p[50:66])
			}
		case "welcome":
			mixHash(p[9:41])
			agree(p[9:41])
			plain = open(key, nil, p[41:], hash)
			mixHash(p[41:])
			derive(nil)
		case "to server":
			plain = open(chain, p[5:9], p[9:], p[:9])
		case "to client":
			plain = open(key, p[1:5], p[5:], p[:5])
		}
		plains = append(plains, plain)
	}
	if !bytes.Equal(hash, v.Binding) {
		t.Errorf("the binding is %x, and the handshake hash %x", v.Binding, hash)
	}
	return plains
}

func TestGoldenConversation(t *testing.T) {
	want, got := readVectors(t), readVectors(t)
	converse(t, &got)
	if *update {
		if err := os.WriteFile(vectorsFile, append(must(json.MarshalIndent(got, "", "  ")), '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !reflect.DeepEqual(got, want) {
		t.Error("the wire format has changed: if that is meant, run with -update and revise docs/protocol.md")
	}
}

func describe(frames []byte) string {
	var f frame
	if rest, err := f.parse(frames); err != nil || len(rest) > 0 {
		return "malformed"
	}
	name := fmt.Sprintf("stream %d, ID %d", f.stream, f.id)
	if f.stream == streamLatest {
		name += fmt.Sprint(", key ", f.key)
	}
	return map[byte]string{
		framePadding:   "padding",
		framePing:      "ping",
		frameAck:       fmt.Sprintf("ack from %d down, delay %v, taken %d, gaps and lengths %v", f.ack.largest, f.ack.delay, f.ack.held, f.ack.runs[:f.ack.count]),
		frameClose:     fmt.Sprintf("close, code %d: %s", f.value, f.data),
		frameClock:     fmt.Sprint("clock ", f.value),
		frameChallenge: fmt.Sprint("challenge ", f.value),
		frameResponse:  fmt.Sprint("response ", f.value),
		frameUntracked: fmt.Sprintf("untracked: %s", f.data),
		frameWhole:     fmt.Sprintf("whole, %s: %s", name, f.data),
		frameFragment:  fmt.Sprintf("fragment, %s, total %d, index %d: %s", name, f.total, f.index, f.data),
		frameSkip:      "skip, " + name,
	}[f.kind]
}

func TestGoldenFramesAndNumbers(t *testing.T) {
	v := readVectors(t)
	for _, frame := range v.Frames {
		if got := describe(frame.Bytes); got != frame.Means {
			t.Errorf("%x: got %q, want %q", frame.Bytes, got, frame.Means)
		}
		for cut := range len(frame.Bytes) {
			if got := describe(frame.Bytes[:cut]); got != "malformed" {
				t.Errorf("%x cut to %d bytes: got %q", frame.Bytes, cut, got)
			}
		}
	}
	for _, e := range v.Expansions {
		if got := expand(e.Low, e.Bits, e.Expected); got != e.Full {
			t.Errorf("%+v: got %d", e, got)
		}
	}
}
