package dump

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/test/internal/proc"
)

// newTshark returns one that reads a capture from its input, as a user without rights: root may be refused Lua.
func newTshark(t *testing.T, withDissector bool, args ...string) *proc.Command {
	const nobody = 65534
	args = append([]string{"-n", "-r", "-"}, args...)
	var files []*os.File
	if withDissector {
		// The user may not be able to enter the test's directory, so the file is handed over open.
		path := filepath.Join(t.TempDir(), "verbena.lua")
		require.NoError(t, os.WriteFile(path, []byte(programs.Command(t, "verbena", "dump", "--dissector").Output()), 0o644))
		require.NoError(t, os.Chmod(path, 0o644))
		script, err := os.Open(path)
		require.NoError(t, err)
		t.Cleanup(func() { script.Close() })
		files = append(files, script)
		args = append(args, "-X", "lua_script:/dev/fd/3", "-o", "udp.try_heuristic_first:TRUE", "-o", "tcp.try_heuristic_first:TRUE")
	}
	tshark := proc.New(t, "tshark", args...)
	tshark.Dir, tshark.Env, tshark.ExtraFiles = "/", []string{"HOME=/nonexistent"}, files
	tshark.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return tshark
}

// requireAgreement checks that tshark finds nothing malformed, and in each frame the values that dump does. It returns how
// many values it compared for each of tshark's fields.
func requireAgreement(t *testing.T, file []byte, withDissector bool, comparisons ...[]comparison) map[string]int {
	compared := slices.Concat(comparisons...)
	args := []string{"-T", "fields", "-e", "_ws.malformed", "-e", "_ws.lua.error", "-e", "_ws.expert.group"}
	if !withDissector {
		args = append(args, "--disable-protocol", "rpcordma")
	}
	for _, c := range compared {
		args = append(args, "-e", c.field)
	}
	tshark := newTshark(t, withDissector, args...)
	tshark.Stdin = bytes.NewReader(file)

	const malformedGroup = "117440512"
	packets, counts, frame := packetsByFrame(t, file), map[string]int{}, 0
	for line := range strings.Lines(tshark.Output()) {
		frame++
		columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		require.Empty(t, columns[0]+columns[1], "frame %d", frame)
		require.NotContains(t, columns[2], malformedGroup, "frame %d", frame)
		for i, c := range compared {
			// tshark reads a MAD into whatever comes from queue pair 1, as RoCE's path messages do.
			if strings.HasPrefix(c.field, "infiniband.mad.") && len(packets[frame]) > 0 && packets[frame][0]["path"] != nil {
				continue
			}
			var ours []string
			for _, p := range packets[frame] {
				if c.applies(p) {
					ours = append(ours, valuesAt(p, strings.Split(c.path, "."))...)
				}
			}
			theirs := strings.FieldsFunc(columns[3+i], func(r rune) bool { return r == ',' })
			if !slices.Equal(normalised(theirs), normalised(ours)) {
				require.Failf(t, "they differ", "frame %d: tshark's %s is %v, and dump's %s is %v in %v", frame, c.field, theirs, c.path, ours, packets[frame])
			}
			counts[c.field] += len(ours)
		}
		delete(packets, frame)
	}
	require.Empty(t, packets, "tshark has left out frames")
	return counts
}

type object = map[string]any

func packetsByFrame(t *testing.T, file []byte) map[int][]object {
	packets := map[int][]object{}
	decoder := json.NewDecoder(strings.NewReader(dump(t, file, "--json")))
	for decoder.UseNumber(); decoder.More(); {
		var p object
		require.NoError(t, decoder.Decode(&p))
		require.Contains(t, []string{"good", "off"}, p["crc"], "%v", p)
		require.Nil(t, p["breaches"], "%v", p)
		frame, err := p["frame"].(json.Number).Int64()
		require.NoError(t, err)
		packets[int(frame)] = append(packets[int(frame)], p)
	}
	return packets
}

// valuesAt follows a path through objects, where a|b is either member, and into each element of a list.
func valuesAt(v any, path []string) (values []string) {
	switch v := v.(type) {
	case nil:
	case []any:
		for _, element := range v {
			values = append(values, valuesAt(element, path)...)
		}
	case object:
		for name := range strings.SplitSeq(path[0], "|") {
			values = append(values, valuesAt(v[name], path[1:])...)
		}
	default:
		return []string{fmt.Sprint(v)}
	}
	return values
}

// normalised gives numbers and flags one spelling.
func normalised(values []string) (spelled []string) {
	for _, v := range values {
		switch n, isNumber := new(big.Int).SetString(v, 0); {
		case isNumber:
			v = n.String()
		case strings.EqualFold(v, "true"):
			v = "1"
		case strings.EqualFold(v, "false"):
			v = "0"
		}
		spelled = append(spelled, v)
	}
	return spelled
}
