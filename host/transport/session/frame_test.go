package session_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

var update = flag.Bool("update", false, "rewrite the golden vectors")

const vectorsFile = "../../../testdata/vectors/session.json"

// vector is a frame and what it holds. Bytes are in hex.
type vector struct {
	Name   string            `json:"name"`
	Frame  string            `json:"frame"`
	Kind   session.Kind      `json:"kind"`
	Tag    uint64            `json:"tag,omitempty"`
	Type   abi.TypeID        `json:"type,omitempty"`
	Fields map[string]string `json:"fields,omitempty"`
}

type vectors struct {
	// Frames are encoded in one way only. Lesson is for reading, since compressors differ.
	Frames    []vector `json:"frames"`
	Lesson    []string `json:"lesson"`
	Schema    string   `json:"schema"`
	Malformed []string `json:"malformed"`
}

const demoSchema = `<schema name="demo"><message name="Buy" reply="Bought" from="client"><field name="item" type="string"/>` +
	`<field name="count" type="uint16"/></message><message name="Bought"><field name="price" type="int32"/></message></schema>`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *registry.Schema { return must(registry.ParseNamed("test", "", []byte(text))) }

func sampleFrames() (all []vector) {
	add := func(name string, frame []byte, fields map[string]string) {
		f := must(session.Parse(frame))
		all = append(all, vector{name, hex.EncodeToString(frame), f.Kind, f.Tag, f.Type, fields})
	}
	message := func(name string, kind session.Kind, tag uint64, typ *registry.Type, data string) {
		value := registry.Compact(nil, must(typ.Body.FromJSON(nil, []byte(data))))
		add(name, session.Frame{Kind: kind, Tag: tag, Type: typ.ID, Body: value}.Append(nil), map[string]string{"type": typ.Name, "data": data})
	}
	token := sign(jwt.SigningMethodHS256, secret, jwt.MapClaims{"sub": "ada", "exp": 4102444800})
	add("sign-in with a token", session.SignIn{Room: "lobby", ClientVersion: "1.4", Token: token}.Append(nil),
		map[string]string{"room": "lobby", "clientVersion": "1.4", "token": token, "secret": string(secret), "account": "ada"})
	seed, binding := bytes.Repeat([]byte{1}, 32), [32]byte(bytes.Repeat([]byte{2}, 32))
	var guest session.SignIn
	guest.SignAsGuest(ed25519.NewKeyFromSeed(seed), binding)
	add("sign-in as a guest", guest.Append(nil),
		map[string]string{"seed": hex.EncodeToString(seed), "binding": hex.EncodeToString(binding[:]), "account": must(guest.VerifyGuest(binding))})
	add("types, with none gone", session.TypesFrame(nil), nil)
	add("types, with two gone", session.TypesFrame([]string{"chat", "shop"}), map[string]string{"gone": "chat shop"})
	add("welcome", session.Welcome{Account: "ada", Room: "lobby"}.Append(nil), map[string]string{"account": "ada", "room": "lobby"})
	demo := parse(demoSchema)
	message("message", session.KindMessage, 0, demo.Type("demo.Bought"), `{"price":-5}`)
	message("request", session.KindCall, 1, demo.Type("demo.Buy"), `{"item":"rope","count":300}`)
	message("reply", session.KindCall, 300, demo.Type("demo.Bought"), `{"price":12}`)
	message("refusal", session.KindCall, 2, registry.System().Type("thwonk.Refused"), `{"type":"demo.Buy","reason":"vetoed","text":"closed"}`)
	add("notice", session.Frame{Kind: session.KindNotice, Type: abi.IDOf("demo.Bought"), Body: []byte("no")}.Append(nil), map[string]string{"text": "no"})
	add("sync with the highest tag", session.Frame{Kind: session.KindSync, Tag: session.MaxTag}.Append(nil), nil)
	done := session.Frame{Kind: session.KindCall, Tag: 1, Type: abi.IDOf("demo.Bought"), Body: []byte{0x91, 12}, Mark: 300}
	add("reply with a mark", done.Append(nil), map[string]string{"mark": "300", "type": "demo.Bought", "data": `{"price":12}`})
	once := session.Frame{Type: abi.IDOf("demo.Buy"), Body: []byte{0x92, 0xa0, 0}, Input: 7, Key: "order-1"}
	add("message with an input number and a key", once.Append(nil), map[string]string{"input": "7", "key": "order-1", "type": "demo.Buy", "data": `{"item":"","count":0}`})
	add("sign-in after a lost link", session.SignIn{Room: "lobby", Token: token, Stay: "3.VISIT", Why: session.WhyLost}.Append(nil),
		map[string]string{"room": "lobby", "token": token, "stay": "3.VISIT", "why": "lost"})
	add("welcome to a seat that was kept", session.Welcome{Account: "ada", Room: "lobby", Stay: "4.VISIT", Kept: true}.Append(session.Frame{Mark: 1}.AppendPrefixes(nil)),
		map[string]string{"mark": "1", "account": "ada", "room": "lobby", "stay": "4.VISIT", "seat": "kept"})
	add("types, with the inputs so far", session.Frame{Kind: session.KindTypes, Input: 300}.Append(nil), map[string]string{"input": "300"})
	add("redirect", session.Redirect{Address: "https://b.example", Room: "lobby", Pass: "pass.x"}.Append(nil),
		map[string]string{"address": "https://b.example", "room": "lobby", "pass": "pass.x"})
	add("a client's answer to a redirect", session.Frame{Kind: session.KindRedirect}.Append(nil), nil)
	add("returned", session.Frame{Kind: session.KindReturned, Body: once.Append(nil)}.Append(nil), map[string]string{"frame": hex.EncodeToString(once.Append(nil))})
	add("nodes", session.NodesFrame([]string{"https://b.example", "https://c.example"}), map[string]string{"nodes": "https://b.example https://c.example"})
	return all
}

func readVectors() (v vectors) {
	if err := json.Unmarshal(must(os.ReadFile(vectorsFile)), &v); err != nil {
		panic(err)
	}
	return v
}

func TestGoldenVectors(t *testing.T) {
	if *update {
		v := vectors{Frames: sampleFrames(), Schema: demoSchema, Malformed: []string{"", "00010203", "01", "0100aabbccdd90", "0280", "028080808080808010",
			"0a01", "0a000201", "0a80808080100201", "0b010a010201", "0c000201", "0c056b"}}
		for _, frame := range append(must(session.Publish(parse(demoSchema))), session.TypesFrame(nil)) {
			v.Lesson = append(v.Lesson, hex.EncodeToString(frame))
		}
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if encoder.Encode(v) != nil || os.WriteFile(vectorsFile, text.Bytes(), 0o644) != nil {
			t.Fatal("the vectors were not written")
		}
	}
	golden := readVectors()
	if got := sampleFrames(); !reflect.DeepEqual(got, golden.Frames) {
		t.Errorf("the frames are now\n%+v\nand were\n%+v", got, golden.Frames)
	}
	for _, text := range golden.Malformed {
		if frame, err := session.Parse(must(hex.DecodeString(text))); err == nil {
			t.Errorf("%s was read as %+v", text, frame)
		}
	}
	var lesson [][]byte
	for _, text := range golden.Lesson {
		lesson = append(lesson, must(hex.DecodeString(text)))
	}
	if got := learn(lesson).ByName("demo.Buy").Schema.Text(); got != golden.Schema {
		t.Errorf("the lesson teaches %s", got)
	}
}

func learn(frames [][]byte) (types *registry.Registry) {
	var learner session.Learner
	for _, frame := range frames {
		types = must(learner.Learn(must(session.Parse(frame))))
	}
	return types
}

func TestAPublishedSchemaHasWholeMessagesAndNoFieldOutsideAGroup(t *testing.T) {
	full := parse(`<schema name="s">
	  <enum name="Open"><value name="a"/></enum>
	  <enum name="Key"><value name="k"/></enum>
	  <enum name="SecretEnum"><value name="secret"/></enum>
	  <struct name="Inner"><field name="e" type="Open"/><field name="r" type="list" of="ref" related="Seen"/></struct>
	  <struct name="SecretStruct"><field name="e" type="SecretEnum"/></struct>
	  <message name="M" was="Old" delivery="latest" key="n" doc="secret">
	    <field name="n" type="int" min="1" default="2"/>
	    <field name="m" type="map" key="Key" of="Inner"/>
	    <field name="s" type="string" default="&lt;/message&gt;&#10;"/>
	  </message>
	  <class name="Seen" was="Earlier" key="secretKey" scope="account"><field name="secretKey" type="int"/><field name="x" type="SecretStruct"/>
	    <group name="g" to="owner"><field name="shown" type="int"/></group></class>
	  <class name="SecretClass"><field name="y" type="string" default="secret"/></class>
	</schema>`)
	learnt := learn(append(must(session.Publish(full)), session.TypesFrame(nil))).ByName("s.Old")
	if err := registry.Agree(full.Type("s.M"), learnt); err != nil || !bytes.Equal(learnt.Body.Default(), full.Type("s.M").Body.Default()) || learnt.Key != 0 {
		t.Errorf("the message has changed (%v): %s", err, learnt.Schema.Text())
	}
	if text := learnt.Schema.Text(); strings.Contains(strings.ToLower(text), "secret") || !strings.Contains(text, "shown") {
		t.Errorf("a client learns %s", text)
	}
}

func FuzzFrame(f *testing.F) {
	golden := readVectors()
	for _, v := range golden.Frames {
		f.Add(must(hex.DecodeString(v.Frame)))
	}
	for _, text := range append(golden.Malformed, golden.Lesson...) {
		f.Add(must(hex.DecodeString(text)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := session.Parse(data)
		if err != nil {
			return
		}
		if again, err := session.Parse(frame.Append(nil)); err != nil || !reflect.DeepEqual(again, frame) {
			t.Fatalf("%+v came back as %+v, %v", frame, again, err)
		}
		if request, err := session.ParseSignIn(frame.Body); err == nil {
			if again := must(session.ParseSignIn(request.Append(nil)[1:])); again != request {
				t.Fatalf("%+v came back as %+v", request, again)
			}
			other := bytes.Repeat([]byte{7}, 32)
			_, guestErr := request.VerifyGuest([32]byte(other))
			if _, err := session.VerifyToken(other, request.Token, time.Now()); err == nil || guestErr == nil {
				t.Fatalf("%+v signed in where it was not made for", request)
			}
		}
		if welcome, err := session.ParseWelcome(frame.Body); err == nil && must(session.ParseWelcome(welcome.Append(nil)[1:])) != welcome {
			t.Fatalf("%+v did not come back", welcome)
		}
		var learner session.Learner
		_, _ = learner.Learn(frame) // it must not panic
	})
}
