package recording

import (
	"bytes"
	"errors"
	"testing"
)

func TestAnotherKindOfFileIsRefusedUnread(t *testing.T) {
	file := bytes.NewReader(make([]byte, 1<<20))
	var last error
	for _, err := range Read(file) {
		last = err
	}
	if !errors.Is(last, errNotRecording) || file.Len() == 0 {
		t.Errorf("got %v, with %d bytes unread", last, file.Len())
	}
}
