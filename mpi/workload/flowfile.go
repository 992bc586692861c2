package workload

import (
	"bufio"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/verbena-mpi/verbena/internal/units"
)

// maxLines ends an endless stream. So many flows would take some 30 GB to simulate.
const maxLines = 1 << 22

// ReadFlows reads a table with a flow in each row: its source, destination, bytes and perhaps start.
//
// Commas, semicolons, tabs or spaces part the cells. A header may name the columns in any order, among others, and give
// starts a unit, as start_us does; otherwise a bare start is in seconds. A file whose first row is only the number of rows
// may instead have the six columns of the ns-3 RDMA simulators: source, destination, priority, port, bytes and start. The
// text may be UTF-8 or UTF-16, and gzipped. Empty rows, and comments that begin with #, are passed over.
func ReadFlows(r io.Reader) ([]Flow, error) {
	text, err := decoded(r)
	if err != nil {
		return nil, err
	}
	lines, table, number := bufio.NewScanner(text), flowTable{promised: -1, unit: [...]string{startColumn: "s"}}, 1
	for lines.Split(scanLines); lines.Scan(); number++ {
		if number > maxLines {
			return nil, fmt.Errorf("it has more than %d lines", maxLines)
		}
		if err := table.add(lines.Text()); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than %d bytes", number, bufio.MaxScanTokenSize)
	case lines.Err() != nil:
		return nil, fmt.Errorf("line %d: %w", number, lines.Err())
	case len(table.flows) == 0:
		return nil, errors.New("it has no flows")
	case table.promised >= 0 && table.promised != len(table.flows):
		return nil, fmt.Errorf("its first row promises %d flows, and it has %d", table.promised, len(table.flows))
	}
	return table.flows, nil
}

func decoded(r io.Reader) (_ io.Reader, err error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" { // a failure comes again with the next read
		if r, err = gzip.NewReader(r); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), nil
}

// scanLines also takes a lone carriage return for the end of a line.
func scanLines(data []byte, atEOF bool) (int, []byte, error) {
	end := slices.IndexFunc(data, func(b byte) bool { return b == '\r' || b == '\n' })
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

type column int

const (
	srcColumn column = iota
	dstColumn
	bytesColumn
	startColumn
)

// headings match a heading in lower case, with only its letters and digits.
var headings = [...]*regexp.Regexp{
	srcColumn:   regexp.MustCompile(`^(?:src|source|from|sender)(?:rank|host|node|id)?$`),
	dstColumn:   regexp.MustCompile(`^(?:dst|dest|destination|to|receiver)(?:rank|host|node|id)?$`),
	bytesColumn: regexp.MustCompile(`^(?:flow)?(?:bytes|(?:size|length)(?:in)?(?:b|bytes?|([kmg]i?b))?)$`),
	startColumn: regexp.MustCompile(`^(?:flow)?(?:(?:start|arrival)(?:time)?|time)(?:in)?(?:([nuµμm]?s)(?:ecs?|econds)?)?$`),
}

var (
	punctuation = regexp.MustCompile(`[^\pL\d]`)
	// timely matches a heading that may be that of the starts, in a spelling that headings does not know.
	timely = regexp.MustCompile(`^(?:flow)?(?:start|arriv|begin|time)`)
	// apartUnit is the space in "start (us)", which parts no cells.
	apartUnit = regexp.MustCompile(`\s+([(\[])`)
	// A # in a cell, as in "flow #" or "#7", begins no comment.
	comment   = regexp.MustCompile(`^\s*#.*|\s#\s+[^,;"\s][^"]*$`)
	thousands = regexp.MustCompile(`^\d{1,3}(,\d{3})+$`)
	ambiguous = regexp.MustCompile(`^\d{1,3}[.,]\d{3}$`)
)

type flowTable struct {
	flows     []Flow
	promised  int
	captions  []string           // the comments before the first row
	separator rune               // zero for spaces
	width     int                // of the first row
	index     [len(headings)]int // -1 for none
	unit      [len(headings)]string
}

func (t *flowTable) add(line string) error {
	if strings.ContainsRune(line, 0) {
		return errors.New("this is not text: save a spreadsheet as CSV")
	}
	if rest, ok := strings.CutPrefix(line, "#"); ok && t.width == 0 && strings.TrimSpace(rest) != "" {
		t.captions = append(t.captions, strings.TrimSpace(rest))
	}
	line = comment.ReplaceAllString(line, "")
	if strings.TrimSpace(strings.Trim(line, " \t,;")) == "" || t.width == 0 && strings.HasPrefix(line, "sep=") {
		return nil
	}
	if count, err := strconv.Atoi(strings.TrimSpace(line)); err == nil && t.width == 0 && t.promised < 0 {
		t.promised = count
		return nil
	}
	first := t.width == 0
	if first {
		t.separator = separatorOf(line)
	}
	cells, err := cellsOf(line, t.separator)
	if err != nil {
		return err
	}
	if first {
		t.width = len(cells)
		if !isNumber(cells[0]) {
			return t.readHeader(cells)
		}
		if err := t.layOut(cells); err != nil {
			return err
		}
	}
	flow, err := t.flow(cells)
	t.flows = append(t.flows, flow)
	return err
}

// separatorOf takes tabs for spaces unless they part a header, which may have spaces and empty cells below it.
func separatorOf(first string) rune {
	if i := strings.IndexAny(first, ",;"); i >= 0 {
		return rune(first[i])
	}
	if !isNumber(strings.Fields(first)[0]) && strings.Contains(first, "\t") {
		return '\t'
	}
	return 0
}

func cellsOf(line string, separator rune) ([]string, error) {
	if separator == 0 {
		return strings.Fields(apartUnit.ReplaceAllString(line, "$1")), nil
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, separator != '\t'
	cells, err := reader.Read()
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells, err
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

// layOut finds the columns from a first row that is no header. NumPy and gnuplot keep theirs in a comment.
func (t *flowTable) layOut(cells []string) error {
	for _, caption := range slices.Backward(t.captions) {
		if names, err := cellsOf(caption, separatorOf(caption)); err == nil && len(names) == len(cells) {
			captioned := *t
			if err := captioned.readHeader(names); captioned.namesFlows() { // else it is prose
				*t = captioned
				return err
			}
		}
	}
	t.index = [...]int{0, 1, 2, 3}
	switch t.width = filled(cells); {
	case t.width == 6 && t.promised >= 0:
		t.index[bytesColumn], t.index[startColumn] = 4, 5
	case t.width == 3 || t.width == 4:
		t.width = 4
	default:
		return fmt.Errorf("it has %d cells, and without a header they must be src, dst, bytes and perhaps start", t.width)
	}
	return nil
}

func (t *flowTable) readHeader(cells []string) error {
	t.index = [...]int{-1, -1, -1, -1}
	doubtful := ""
	for i, cell := range cells {
		// A spreadsheet on Windows saves µ as one byte, which is not UTF-8.
		name := punctuation.ReplaceAllString(strings.ReplaceAll(strings.ToLower(cell), "\ufffds", "us"), "")
		known := false
		for c, heading := range headings {
			match := heading.FindStringSubmatch(name)
			if match == nil {
				continue
			}
			if t.index[c] >= 0 {
				return fmt.Errorf("the columns %q and %q mean the same", cells[t.index[c]], cell)
			}
			if t.index[c], known = i, true; len(match) > 1 && match[1] != "" {
				t.unit[c] = match[1]
			}
		}
		if !known && timely.MatchString(name) {
			doubtful = cell
		}
	}
	if !t.namesFlows() {
		return fmt.Errorf("a header must name src, dst and bytes, and this one has %.40q", cells[:min(len(cells), 10)])
	}
	// To pass this one over would start all flows at once.
	if doubtful != "" && t.index[startColumn] < 0 {
		return fmt.Errorf("the unit of %q is unknown: name it start_s, start_ms, start_us or start_ns", doubtful)
	}
	return nil
}

func (t *flowTable) namesFlows() bool { return !slices.Contains(t.index[:startColumn], -1) }

// filled counts the cells up to the last that has something.
func filled(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

func (t *flowTable) flow(cells []string) (f Flow, err error) {
	if n := filled(cells); n > t.width {
		return f, fmt.Errorf("it has %d cells, and the table %d columns", n, t.width)
	}
	var text [len(headings)]string
	for c, i := range t.index {
		if 0 <= i && i < len(cells) {
			text[c] = cells[i]
		}
	}
	if f.Src, err = parseRank(text[srcColumn]); err != nil {
		return f, err
	}
	if f.Dst, err = parseRank(text[dstColumn]); err != nil {
		return f, err
	}
	if f.Bytes, err = t.parseBytes(text[bytesColumn]); err != nil {
		return f, err
	}
	if f.Start, err = t.parseStart(text[startColumn]); err != nil {
		return f, err
	}
	return f, f.check()
}

// parseRank takes 3.0 too, which is how a table of floats is saved.
func parseRank(text string) (int, error) {
	rank, err := strconv.ParseFloat(text, 64)
	if err != nil || rank < 0 || rank > math.MaxInt32 || rank != math.Trunc(rank) {
		return 0, fmt.Errorf("%.40q is not the number of a rank", text)
	}
	return int(rank), nil
}

// plain rewrites a number that a spreadsheet saved for its locale. One that parts cells by semicolons has decimal commas.
func (t *flowTable) plain(number string) string {
	if t.separator == ';' {
		return strings.Replace(number, ",", ".", 1)
	}
	if thousands.MatchString(number) && number[0] != '0' {
		return strings.ReplaceAll(number, ",", "")
	}
	return number
}

func (t *flowTable) parseBytes(text string) (int64, error) {
	if t.separator == ';' && ambiguous.MatchString(text) {
		return 0, fmt.Errorf("%q may or may not be thousands: write it with digits alone", text)
	}
	if text = t.plain(text); isNumber(text) {
		text += t.unit[bytesColumn]
	}
	return units.ParseSize(text)
}

// maxSeconds is beyond any time limit, and within a [time.Duration].
const maxSeconds = 1e9

func (t *flowTable) parseStart(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	withUnit := strings.ReplaceAll(t.plain(text), " ", "")
	if number, err := strconv.ParseFloat(withUnit, 64); err == nil {
		withUnit = strconv.FormatFloat(number, 'f', -1, 64) + t.unit[startColumn]
	}
	start, err := time.ParseDuration(withUnit)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a start, such as 0.002 or 150us", text)
	}
	return start, nil
}
