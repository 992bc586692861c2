package hostfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/verbena-mpi/verbena/internal/textfile"
)

const maxFile = 16 // MiB

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	comment  = regexp.MustCompile(`(#|//).*|(?s:/\*.*?\*/)`)
	equals   = regexp.MustCompile(`\s*=\s*`)
	// Open MPI has several names for each of its keys.
	slotsKey    = regexp.MustCompile(`^(slots|cpu|count)$`)
	maxSlotsKey = regexp.MustCompile(`^(max[-_](slots|cpu|count)|(slots|cpu|count)[-_]max)$`)
	userKey     = regexp.MustCompile(`^user([-_]?name)?$`)
)

// Read returns the hosts of a hostfile, which has a host on each line, in Hydra's syntax ("a:4 user=me") or Open MPI's
// ("me@a slots=4"). The file may be a pipe.
func Read(path string) ([]Host, error) {
	raw, err := textfile.Read(path, maxFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the hostfile: %w", err)
	}
	text := comment.ReplaceAllStringFunc(lineEnds.Replace(string(raw)), func(c string) string {
		return " " + strings.Repeat("\n", strings.Count(c, "\n")) // so that lines keep their numbers
	})
	var r roll
	number := 0
	for line := range strings.Lines(text) {
		number++
		if err := r.addLine(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if len(r.hosts) == 0 {
		return nil, fmt.Errorf("%s names no host", path)
	}
	return r.hosts, nil
}

func (r *roll) addLine(line string) error {
	words := strings.Fields(equals.ReplaceAllString(line, "="))
	if len(words) == 0 {
		return nil
	}
	if strings.ContainsAny(words[0][:1], "^+") {
		return fmt.Errorf("%.60q excludes a host or counts from an allocation, which is not supported: list the hosts to use", words[0])
	}
	e, err := parseEntry(words[0])
	if err != nil {
		return err
	}
	if err := e.setKeys(words[1:]); err != nil {
		return err
	}
	return r.add(e)
}

// setKeys applies the KEY=VALUE words that follow a host.
func (e *entry) setKeys(words []string) (err error) {
	most := 0
	for _, word := range words {
		key, value, found := strings.Cut(word, "=")
		switch key = strings.ToLower(key); {
		case !found:
			err = fmt.Errorf("%.60q is not KEY=VALUE: a line has one host, as in HOST:4 or HOST slots=4", word)
		case slotsKey.MatchString(key) && e.slots != 0:
			err = errors.New("the slots are given twice")
		case slotsKey.MatchString(key):
			e.slots, err = parseSlots(value)
		case maxSlotsKey.MatchString(key):
			most, err = parseSlots(value)
		case userKey.MatchString(key):
			err = e.setUser(value)
		case key == "port":
			err = errors.New("port= is not supported: set the host's Port in ~/.ssh/config")
		default:
			err = fmt.Errorf("the key %.60q is not supported: the keys are slots, max_slots and user", key)
		}
		if err != nil {
			return err
		}
	}
	if most != 0 && e.slots > most {
		return fmt.Errorf("%d slots are more than max_slots=%d", e.slots, most)
	}
	e.slots = cmp.Or(e.slots, most)
	return nil
}
