package host_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestARefusedEmitDoesNotEchoWhatIsTooLong(t *testing.T) {
	h := serveTill(t, t.TempDir())
	emit := func(line, text string) string {
		_, response := askAdmin(t, h, h.Info().Token, "POST /api/emit", strings.NewReader(fmt.Sprintf(line, text)))
		result, err := io.ReadAll(response)
		if err != nil {
			t.Fatal(err)
		}
		return string(result)
	}
	for _, line := range []string{
		`{"type":"till.Ring","id":%q}`, `{"type":"till.Rnig","id":%q}`, `{"type":"till.Ring","room":%q}`, `{"type":"till.Ring","account":%q}`,
		`{"type":%q}`, `{"type":"till.Ring",%q:1}`, `{"type":"till.Ring","data":{%q:1}}`, `{"type":"till.Ring","data":{"n":%q}}`,
	} {
		if got := emit(line, strings.Repeat("x", 100_000)); len(got) > 500 || !strings.Contains(got, `"reason":"invalid"`) {
			t.Errorf("%s gave %d bytes: %.500s", line, len(got), got)
		}
	}
	longest := strings.Repeat("x", 128)
	if got := emit(`{"type":"till.Rnig","id":%q}`, longest); !strings.Contains(got, `"id":"`+longest+`"`) {
		t.Errorf("a good id did not come back: %s", got)
	}
}
