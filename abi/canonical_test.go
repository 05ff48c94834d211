package abi_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
)

func TestIDIsFNV1a(t *testing.T) {
	if got := abi.IDOf("foobar"); got != 0xbf9cf968 {
		t.Errorf("got %#x", got)
	}
}

func TestNumbersAreBigEndian(t *testing.T) {
	b := abi.Append64(abi.Append32(abi.Append16(nil, abi.Uint16, 0x0102), abi.Uint32, 0x03040506), abi.Uint64, 0x0708090a0b0c0d0e)
	want := unhex(t, "cd0102 ce03040506 cf0708090a0b0c0d0e")
	stored := unhex(t, "cd0000 ce00000000 cf0000000000000000")
	abi.Store16(stored, abi.Load16(b))
	abi.Store32(stored[3:], abi.Load32(b[3:]))
	abi.Store64(stored[8:], abi.Load64(b[8:]))
	if !bytes.Equal(b, want) || !bytes.Equal(stored, want) || abi.Load16(b) != 0x0102 || abi.Load32(b[3:]) != 0x03040506 || abi.Load64(b[8:]) != 0x0708090a0b0c0d0e {
		t.Errorf("appended %x and stored %x", b, stored)
	}
}

func TestKeptStringsOutliveTheirBuffer(t *testing.T) {
	var keeper abi.Keeper
	var buffer []byte
	var kept []string
	text := func(i int) string { return strings.Repeat(string(rune('a'+i%26)), i) }
	for i := range 400 {
		buffer = append(abi.AppendString(buffer[:0], text(i)), abi.Nil)
		s, rest := keeper.String(buffer)
		if kept = append(kept, s); len(rest) != 1 {
			t.Fatalf("%d bytes follow string %d", len(rest), i)
		}
	}
	for i, s := range kept {
		if s != text(i) {
			t.Fatalf("string %d became %q", i, s)
		}
	}
}

func TestReaderStaysFailed(t *testing.T) {
	r := abi.Reader{Rest: unhex(t, "92 d005 c3 a161 07")}
	if r.Array() != 2 || r.Uint() != 5 || !r.Bool() || r.Failed {
		t.Fatal("good values were misread")
	}
	if r.Uint() != 0 || len(r.Text()) != 0 || r.Raw() != nil || !r.Failed {
		t.Error("values came after a mismatch")
	}
}

func TestHasStringComparesEveryByte(t *testing.T) {
	const text = "abcdefghijklmnopqrstuvwxyz"
	for n := range len(text) {
		b := abi.AppendString(nil, text[:n])
		if !abi.HasString(b, text[:n]) || abi.HasString(append(b, text[n]), text[:n+1]) {
			t.Errorf("the first %d letters are not told from one more", n)
		}
		for i := range n {
			if other := text[:i] + "-" + text[i+1:n]; abi.HasString(b, other) {
				t.Errorf("%q passes for %q", other, text[:n])
			}
		}
	}
}
