// Package textfile reads the short files that users write, however their editors saved them.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text without a byte order mark, and in UTF-8 if the mark said UTF-16. It reads no more than so
// many MiB, as the name may be that of a device or of a huge file.
func Read(path string, mebibytes int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), mebibytes<<20+1))
	if int64(len(text)) > mebibytes<<20 {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, mebibytes)
	}
	return text, err
}
