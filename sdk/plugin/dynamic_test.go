package plugin

import (
	"reflect"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
)

func TestLazyFindsFieldsByPath(t *testing.T) {
	spot := map[string]any{"x": 1.5, "by": "bob"}
	lazy := Lazy{abi.AppendAny(nil, map[string]any{
		"by": "ada", "damage": -3, "spot": spot, "tags": []any{"by"}, "scores": map[any]any{int64(1): "one"},
	})}
	for path, want := range map[string]any{
		"by": "ada", "damage": int64(-3), "spot": spot, "spot.x": 1.5, "spot.by": "bob", "tags": []any{"by"},
		"": nil, "x": nil, "spot.y": nil, "by.x": nil, "tags.by": nil, "scores.1": nil, "scores.": nil,
	} {
		if got := lazy.Field(path); !reflect.DeepEqual(got, want) {
			t.Errorf("%q is %#v, not %#v", path, got, want)
		}
	}
}
