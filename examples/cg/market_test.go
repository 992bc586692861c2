package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	symmetric = "%%MatrixMarket matrix coordinate real symmetric\n"
	general   = "%%MatrixMarket matrix coordinate real general\n"
	pattern   = "%%MatrixMarket matrix coordinate pattern symmetric\n"
	sample    = symmetric + "% a comment\n3 3 4\n1 1 4\n3 1 -2\n2 2 9\n3 3 16\n"
)

func unwatched(int, int) error { return nil }

// small refuses what would take a fuzzer's memory.
func small(_, all int) error {
	if all > 1000 {
		return errors.New("too large")
	}
	return nil
}

func gzipped(t *testing.T, content string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, content)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.String()
}

// archived returns a tar file of members, each a name and its content.
func archived(t *testing.T, members ...[2]string) string {
	var out strings.Builder
	w := tar.NewWriter(&out)
	for _, m := range members {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: m[0], Size: int64(len(m[1]))}))
		_, err := io.WriteString(w, m[1])
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.String()
}

func TestEveryFormGivesTheSameMatrix(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	archive := archived(t, [2]string{"m/m_b.mtx", "other"}, [2]string{"m/m.mtx", sample}, [2]string{"m/m_x.mtx", "other"})
	for name, content := range map[string]string{
		"clean.mtx":    sample,
		"windows.mtx":  "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"utf16.mtx":    utf16,
		"capitals.mtx": strings.ToUpper(sample),
		"integer.mtx":  strings.Replace(sample, "real", "integer", 1),
		"typed.mtx":    "\n" + symmetric + "\n 3\t3  4 % size\n3 3 1.6E+01\n\n1 3 -2.\n% caf\xe9\n2 2 +9\n1 1 .4e1",
		"zeros.mtx":    symmetric + "3 3 5\n1 1 4\n2 1 0\n3 1 -2\n2 2 9\n3 3 16\n",
		"general.mtx":  general + "3 3 7\n1 1 4\n3 1 -2\n1 3 -1.99999999999999\n2 2 9\n2 1 0\n2 3 1e-18\n3 3 16\n",
		"m.mtx.gz":     gzipped(t, sample),
		"m.tar":        archive,
		"m.tar.gz":     gzipped(t, archive),
		"m.tar.gz.1":   gzipped(t, archive),
		"saved.tar.gz": archive,
		"piped":        gzipped(t, sample),
	} {
		path := saved(t, name, content)
		m, err := readFile(path, unwatched)
		require.NoError(t, err, name)
		assert.Equal(t, matrix{Name: path, Rows: 3, entries: []entry{{0, 2, -0.25}, {2, 0, -0.25}}}, m)
	}
}

func TestAPatternGetsValuesAndSaysSo(t *testing.T) {
	for _, body := range []string{"3 3 4\n1 1\n2 2\n3 1\n3 3\n", "3 3 2\n1 1\n3 1\n", "3 3 1\n3 1\n"} { // with less and less of the diagonal
		m, err := parse(strings.NewReader(pattern+body), unwatched)
		require.NoError(t, err)
		assert.Contains(t, m.Name, "Laplacian plus the identity")
		require.Len(t, m.entries, 2)
		assert.InDelta(t, -0.5, m.entries[0].value, 1e-15)
	}
	_, err := parse(strings.NewReader(pattern+"2000000000 2000000000 0"), small)
	assert.ErrorContains(t, err, "it states 2000000000 rows: too large")
}

var badTexts = map[string]string{
	"":                                       "not a Matrix Market file",
	"2 2 2\n1 1 1\n2 2 1\n":                  "not a Matrix Market file",
	general:                                  "cut short before its size",
	general + "2 2":                          "expected the numbers of rows, columns and entries",
	general + "2 2 -1":                       "expected the numbers of rows, columns and entries",
	general + "2 3 1\n1 1 1":                 "not square: it has 2 rows and 3 columns",
	general + "0 0 0":                        "from 1 to 2147483647 rows",
	general + "2147483648 2147483648 1":      "from 1 to 2147483647 rows",
	general + "2000000000 2000000000 0":      "0 entries cannot fill a diagonal of 2000000000",
	general + "2 2 99999999999\n1 1 1":       "cut short: it has 1 of the 99999999999 entries",
	general + "2 2 1\n1 1 1\n2 2 1":          `line 4, "2 2 1": the file has more than the 1 entries`,
	general + "2 2 2\n1 1 1\n2 2":            "expected a row, a column and a value, as entry 2 of 2",
	general + "2 2 1\n0 1 1":                 "from 1 to 2",
	general + "2 2 1\n1 3 1":                 "from 1 to 2",
	general + "1 1 1\n1 1 1,5":               "must be a finite number",
	general + "1 1 1\n1 1 nan":               "must be a finite number",
	general + "1 1 1\n1 1 inf":               "must be a finite number",
	general + "1 1 2\n1 1 1\n1 1 1":          "entry (1, 1) is given twice",
	symmetric + "2 2 2\n1 2 1\n2 1 1":        "entry (1, 2) is given twice",
	general + "2 2 3\n1 1 4\n2 1 1\n2 2 4":   "not symmetric: entry (2, 1) is 1, but (1, 2) is 0",
	general + "2 2 2\n1 1 1\n2 2 -3":         "not positive definite: entry (2, 2) is -3",
	symmetric + "2 2 2\n1 1 1\n2 1 1":        "not positive definite: entry (2, 2) is 0",
	symmetric + "2 2 3\n1 1 1\n2 1 2\n2 2 4": "not positive definite: entry (1, 2) is too large",

	"%%MatrixMarket matrix array real general":             `"array", only coordinate`,
	"%%MatrixMarket matrix coordinate complex hermitian":   `"complex", only real or integer or pattern`,
	"%%MatrixMarket matrix coordinate real skew-symmetric": `"skew-symmetric", only symmetric or general`,
}

func TestBadTextNamesItsCause(t *testing.T) {
	for text, reason := range badTexts {
		_, err := parse(strings.NewReader(text), unwatched)
		assert.ErrorContains(t, err, reason, "%q", text)
	}
}

func TestDamagedFilesAreRefused(t *testing.T) {
	read := func(name, content string) error {
		_, err := readFile(saved(t, name, content), unwatched)
		return err
	}
	for name, whole := range map[string]string{"m.mtx.gz": gzipped(t, sample), "m.tar.gz": gzipped(t, archived(t, [2]string{"m/m.mtx", sample}))} {
		for length := 10; length < len(whole); length += 3 {
			assert.ErrorContains(t, read(name, whole[:length]), "cut short", "%d bytes of %s", length, name)
		}
		flipped := []byte(whole)
		flipped[len(flipped)-8] ^= 1
		assert.ErrorIs(t, read(name, string(flipped)), gzip.ErrChecksum)
	}
	assert.ErrorContains(t, read("m.mtx.gz", "<html>Not found</html>"), "not a Matrix Market file")
	assert.ErrorContains(t, read("m.tar", archived(t, [2]string{"m/m.rb", ""})), "holds no NAME/NAME.mtx")
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(pattern + "3 3 1\n3 1")
	for text := range badTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parse(strings.NewReader(text), small)
		if err != nil {
			return
		}
		// What the operator and the factor rely on.
		for k, e := range m.entries {
			require.True(t, k == 0 || byPlace(m.entries[k-1], e) < 0)
			require.True(t, e.row >= 0 && int(e.row) < m.Rows && e.row != e.column)
			require.Less(t, math.Abs(e.value), 1.0)
			require.True(t, slices.Contains(m.entries, entry{e.column, e.row, e.value}))
		}
	})
}
