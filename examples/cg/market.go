package main

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A watcher is told now and then how many entries there are so far, starting with none. It may refuse to go on.
type watcher func(done, all int) error

// readFile reads a Matrix Market file, which may be compressed or in an archive. Its name is no guide to that: a pipe has none,
// and a browser may unpack what it saves.
func readFile(name string, watch watcher) (matrix, error) {
	file, err := os.Open(name)
	if err != nil {
		return matrix{}, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	stream := bufio.NewReader(file)
	if hasMagic(stream, 0, "\x1f\x8b") {
		decompressed, err := gzip.NewReader(stream)
		if err != nil {
			return matrix{}, damaged(err)
		}
		stream = bufio.NewReader(decompressed)
	}
	var text io.Reader = stream
	if hasMagic(stream, 257, "ustar") {
		if text, err = matrixIn(tar.NewReader(stream)); err != nil {
			return matrix{}, err
		}
	}
	m, err := parse(text, watch)
	if err != nil {
		return matrix{}, err
	}
	if _, err := io.Copy(io.Discard, stream); err != nil { // gzip's checksum comes last
		return matrix{}, damaged(err)
	}
	m.Name = name + m.Name
	return m, nil
}

// hasMagic reports whether a format's mark is at its place. It leaves an error for the next read, which meets it again.
func hasMagic(r *bufio.Reader, offset int, magic string) bool {
	start, err := r.Peek(offset + len(magic))
	return err == nil && string(start[offset:]) == magic
}

// matrixIn finds NAME/NAME.mtx, which SuiteSparse packs with others such as NAME/NAME_b.mtx.
func matrixIn(archive *tar.Reader) (io.Reader, error) {
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("the archive holds no NAME/NAME.mtx: unpack it, and name the matrix's file")
		} else if err != nil {
			return nil, damaged(err)
		}
		if folder, file := path.Split(member.Name); file == path.Base(folder)+".mtx" {
			return archive, nil
		}
	}
}

func damaged(err error) error { return fmt.Errorf("the file is cut short or unreadable: %w", err) }

// parse reads the text of a Matrix Market file. The matrix's name is a remark to follow the file's.
func parse(r io.Reader, watch watcher) (matrix, error) {
	text := &lines{Scanner: bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}
	h, err := text.header()
	var entries []entry
	if err == nil {
		entries, err = text.entries(h, watch)
	}
	if text.Err() != nil { // the cause of whatever was wrong with the last line
		return matrix{}, damaged(text.Err())
	} else if err != nil {
		return matrix{}, err
	}
	if !h.pattern {
		return normalise(h.rows, entries)
	}
	if err := watch(0, len(entries)+h.rows); err != nil {
		return matrix{}, fmt.Errorf("it states %d rows: %w", h.rows, err)
	}
	m, err := normalise(h.rows, laplacian(h.rows, entries))
	m.Name = ", a pattern, filled with its graph's Laplacian plus the identity"
	return m, err
}

// laplacian gives a pattern values, as ones would not be positive definite. The file of a graph lists no diagonal, or only part.
func laplacian(rows int, pattern []entry) []entry {
	entries, degrees := slices.DeleteFunc(pattern, func(e entry) bool { return e.row == e.column }), make([]float64, rows)
	for i, e := range entries {
		entries[i].value = -1
		degrees[e.row]++
	}
	for i, degree := range degrees {
		entries = append(entries, entry{int32(i), int32(i), degree + 1})
	}
	return entries
}

type header struct {
	pattern, symmetric bool
	rows, entries      int
}

type lines struct {
	*bufio.Scanner
	number int
}

// next returns the words on the next line that has any before the mark of a comment, or none at the end.
func (l *lines) next(comment string) []string {
	for l.Scan() {
		l.number++
		data, _, _ := strings.Cut(l.Text(), comment)
		if words := strings.Fields(data); len(words) > 0 {
			return words
		}
	}
	return nil
}

func (l *lines) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d, %.60q: %w", l.number, l.Text(), fmt.Errorf(format, args...))
}

func (l *lines) header() (h header, err error) {
	banner := strings.Fields(strings.ToLower(strings.Join(l.next("\n"), " ")))
	if len(banner) != 5 || strings.TrimLeft(banner[0], "%") != "matrixmarket" {
		return h, errors.New(`not a Matrix Market file, which starts with a line like "%%MatrixMarket matrix coordinate real symmetric"`)
	}
	for i, allowed := range [][]string{{"matrix"}, {"coordinate"}, {"real", "integer", "pattern"}, {"symmetric", "general"}} {
		if word := banner[1+i]; !slices.Contains(allowed, word) {
			return h, l.errorf("cannot solve what is %.20q, only %s", word, strings.Join(allowed, " or "))
		}
	}
	h.pattern, h.symmetric = banner[3] == "pattern", banner[4] == "symmetric"

	words := l.next("%")
	if words == nil {
		return h, errors.New("the file is cut short before its size")
	}
	var size []int
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil && n >= 0 {
			size = append(size, n)
		}
	}
	if len(words) != 3 || len(size) != 3 {
		return h, l.errorf("expected the numbers of rows, columns and entries")
	}
	h.rows, h.entries = size[0], size[2]
	switch {
	case size[0] != size[1]:
		return h, l.errorf("the matrix is not square: it has %d rows and %d columns", size[0], size[1])
	case h.rows < 1 || h.rows > maxRows:
		return h, l.errorf("a matrix must have from 1 to %d rows", maxRows)
	}
	return h, nil
}

// entries returns both triangles, with indices from 0.
func (l *lines) entries(h header, watch watcher) (entries []entry, err error) {
	form, width := "a row, a column and a value", 3
	if h.pattern {
		form, width = "a row and a column", 2
	}
	for done := range h.entries {
		if done%(1<<16) == 0 {
			if err := watch(done, h.entries); err != nil {
				return nil, fmt.Errorf("it states %d entries: %w", h.entries, err)
			}
		}
		words := l.next("%")
		if words == nil {
			return nil, fmt.Errorf("the file is cut short: it has %d of the %d entries that it states", done, h.entries)
		} else if len(words) != width {
			return nil, l.errorf("expected %s, as entry %d of %d", form, done+1, h.entries)
		}
		var place [2]int32
		for i := range place {
			index, err := strconv.Atoi(words[i])
			if err != nil || index < 1 || index > h.rows {
				return nil, l.errorf("an index must be a whole number from 1 to %d", h.rows)
			}
			place[i] = int32(index - 1)
		}
		e := entry{row: place[0], column: place[1]}
		if !h.pattern {
			if e.value, err = strconv.ParseFloat(words[2], 64); err != nil || !(math.Abs(e.value) <= math.MaxFloat64) {
				return nil, l.errorf("the value must be a finite number, such as -1.5e3")
			}
		}
		if entries = append(entries, e); h.symmetric && e.row != e.column {
			entries = append(entries, entry{e.column, e.row, e.value})
		}
	}
	if l.next("%") != nil {
		return nil, l.errorf("the file has more than the %d entries that it states", h.entries)
	}
	return entries, nil
}
