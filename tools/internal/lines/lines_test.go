package lines_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/tools/internal/lines"
)

func TestWriter(t *testing.T) {
	half := strings.Repeat("x", lines.Max/2)
	for name, test := range map[string]struct{ writes, want []string }{
		"nothing":     {nil, nil},
		"split lines": {[]string{"a", "b\nc\nd", "e\n"}, []string{"ab\nc\n", "de\n"}},
		"no last end": {[]string{"a\nb"}, []string{"a\n", "b"}},
		"a long line": {[]string{half, half, half, "\n"}, []string{half + half, half + "\n"}},
	} {
		var got []string
		w := lines.NewWriter(func(batch []byte) { got = append(got, string(batch)) })
		for _, text := range test.writes {
			_, err := io.WriteString(w, text)
			assert.NoError(t, err)
		}
		w.Flush()
		assert.Equal(t, test.want, got, name)
	}
}
