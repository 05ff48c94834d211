package gateway_test

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/fixtures/kinds"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestEveryKindOfFieldReachesTheTypedMirror(t *testing.T) {
	t.Parallel()
	label := kinds.Label{Text: "ü", Points: []kinds.Point{{X: -3, Y: 0.25}}}
	extreme := kinds.All{
		Flag: true, I8: -128, I16: -1 << 15, I32: -1 << 31, I64: -1 << 63, U8: 255, U16: 1<<16 - 1, U32: 1<<32 - 1, U64: 1<<64 - 1,
		F32: 0.3, F64: 1e-300, Color: kinds.ColorLightBlue, Link: 99, At: plugin.Vec2{X: -1, Y: 0.1}, Place: plugin.Vec3{X: 1e30, Y: 2, Z: -3},
		Point: kinds.Point{X: 1, Y: 2}, Text: strings.Repeat("é", 400), Late: 1, Blob: []byte{0xff, 0}, OwnerID: "bob",
		Numbers: []int16{-7, 7}, Labels: []kinds.Label{label}, ByName: map[string]kinds.Label{"x": label},
		ByColor: map[kinds.Color]float64{kinds.ColorLightBlue: -2}, Free: map[string]any{"list": []any{"v", nil, 2.5}}, PostToField: true,
	}
	r := start(t, gateway.Config{Transport: rough})
	p := declare("kinds", regexp.MustCompile(`(?s)(<class [^>]*[^/]>)(.*?)</class>`).ReplaceAllString(kinds.Schema.Text, `$1<group name="all" to="room">$2</group></class>`))
	kinds.OnAll(plugin.Handle, func(tx *plugin.Tx, m kinds.All) error {
		box := reflect.ValueOf(kinds.EnsureBox(tx))
		for field, value := range reflect.ValueOf(m).Fields() {
			box.MethodByName("Set" + strings.TrimSuffix(field.Name, "Field")).Call([]reflect.Value{value})
		}
		return nil
	}, plugin.In(p))
	r.install(p)
	ann := r.join("ann", "")
	for _, sent := range []kinds.All{extreme, kinds.DefaultAll(), extreme} {
		r.must(ann.Send(sent))
		r.must(ann.Sync(r.ctx))
		got := reflect.ValueOf(client.All[kinds.BoxFields](ann.Mirror())[0].Fields)
		for field, want := range reflect.ValueOf(sent).Fields() {
			if have := got.Field(field.Index[0]); !reflect.DeepEqual(have.Interface(), want.Interface()) {
				t.Errorf("%s is %#v, want %#v", field.Name, have, want)
			}
		}
	}
}
