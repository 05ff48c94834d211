// Package userfile reads files that people write or name: within a bound, and
// as their editors save them.
//
// It imports no other package of this module.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"
)

// MaxKeyBytes bounds a file with a secret, a key or a chain of certificates.
const MaxKeyBytes = 1 << 20

// ErrTooLarge is in the error for a file that is over its limit.
var ErrTooLarge = errors.New("the file is over the limit")

// TooLarge is the error for a file of more than limit bytes.
func TooLarge(limit int) error {
	return fmt.Errorf("%w of %g MiB", ErrTooLarge, float64(limit)/(1<<20))
}

// Read returns a file of at most limit bytes. Its errors name the file.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// A pipe states no size, and a file may grow.
	if stat.Size() <= int64(limit) {
		if content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1)); len(content) <= limit {
			return content, err
		}
	}
	return nil, fmt.Errorf("%s: %w", path, TooLarge(limit))
}

// ReadText is Read and then Text.
func ReadText(path string, limit int) ([]byte, error) {
	content, err := Read(path, limit)
	if err != nil {
		return nil, err
	}
	return Text(path, content)
}

// Text returns content without its byte order mark, or else the line of the
// named file that is not UTF-8.
func Text(name string, content []byte) ([]byte, error) {
	number := 0
	for line := range bytes.Lines(content) {
		number++
		if err := CheckEncoding(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	return TrimMark(content), nil
}

// ErrUTF16 is CheckEncoding's error for what Windows calls Unicode.
var ErrUTF16 = errors.New("the text is not UTF-8 (it is UTF-16); save the file with the encoding UTF-8")

// CheckEncoding refuses text that is not UTF-8. A zero byte gives away UTF-16
// that has no mark.
func CheckEncoding(text []byte) error {
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		return ErrUTF16
	case !utf8.Valid(text), bytes.IndexByte(text, 0) >= 0:
		return errors.New("the text is not UTF-8; save the file with the encoding UTF-8")
	}
	return nil
}

// TrimMark removes a byte order mark.
func TrimMark(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

// Same reports whether two texts differ in no more than a byte order mark and
// line ends, which editors and Git change.
func Same(a, b []byte) bool {
	plain := func(text []byte) []byte { return bytes.ReplaceAll(TrimMark(text), []byte("\r\n"), []byte("\n")) }
	return bytes.Equal(plain(a), plain(b))
}

// Stray explains a syntax error at an offset if the character there is not
// ASCII, since parsers show only its first byte. Otherwise it returns nil.
func Stray(text []byte, offset int) error {
	if offset < 0 || offset >= len(text) {
		return nil
	}
	char, size := utf8.DecodeRune(text[offset:])
	if size == 1 {
		return nil
	}
	return fmt.Errorf("%#U may stand only between straight quotes; if it is a curly quote, a no-break space or the like, as pasted text often has, type the line again", char)
}
