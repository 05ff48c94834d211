package cluster

import (
	"testing"

	"github.com/thwonk-host/thwonk/internal/wiretest"
)

func TestAnEarlierVersionCanReadWhatCrosses(t *testing.T) {
	wiretest.Check(t, part{}, receipt{}, convoy{}, summons{})
}
