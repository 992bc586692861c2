// Package pmi speaks PMI-1.1, the line protocol in which a launcher tells a process its rank and lets the ranks swap
// addresses. A rank uses a [Client], under any launcher that serves the protocol; a launcher uses a [Server].
package pmi

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
)

// The variables that a launcher sets for each rank.
const (
	EnvFD   = "PMI_FD"
	EnvRank = "PMI_RANK"
	EnvSize = "PMI_SIZE"
)

// maxLine bounds a message, far above what any implementation sends.
const maxLine = 64 << 10

// NewScanner returns a scanner that yields one message of r at a time.
func NewScanner(r io.Reader) *bufio.Scanner {
	s := bufio.NewScanner(r)
	s.Buffer(nil, maxLine)
	return s
}

// A message is one line: "cmd=name key=value ...". The protocol has no quoting.
type message struct {
	cmd    string
	fields []field
}

type field struct{ key, value string }

func parse(line string) (message, error) {
	var fields []field
	for words := strings.Fields(line); len(words) > 0; {
		end := 1
		for end < len(words) && !strings.Contains(words[end], "=") { // prose, as in the reason for an abort
			end++
		}
		if key, value, ok := strings.Cut(strings.Join(words[:end], " "), "="); ok {
			fields = append(fields, field{key, value})
		}
		words = words[end:]
	}
	// MPICH opens a request of several lines with mcmd.
	if len(fields) == 0 || (fields[0].key != "cmd" && fields[0].key != "mcmd") {
		return message{}, fmt.Errorf("%.40q is not a PMI-1 message", line)
	}
	return message{fields[0].value, fields[1:]}, nil
}

func command(cmd string) message { return message{cmd: cmd} }

func (m message) with(key, value string) message {
	m.fields = append(m.fields, field{key, value})
	return m
}

func (m message) withInt(key string, value int) message { return m.with(key, strconv.Itoa(value)) }

// get returns the value of a field, or "" if there is none.
func (m message) get(key string) string {
	for _, f := range m.fields {
		if f.key == key {
			return f.value
		}
	}
	return ""
}

func (m message) getInt(key string) (int, error) {
	n, err := strconv.Atoi(m.get(key))
	if err != nil {
		return 0, fmt.Errorf("%s has %s=%q, which is not a number", m.cmd, key, m.get(key))
	}
	return n, nil
}

// withText adds a field that may hold anything.
func (m message) withText(key, text string) message { return m.with(key, url.QueryEscape(text)) }

func (m message) getText(key string) string {
	text, _ := url.QueryUnescape(m.get(key))
	return text
}

// line returns the message as it is sent, with its newline.
func (m message) line() string {
	var b strings.Builder
	b.WriteString("cmd=" + m.cmd)
	for _, f := range m.fields {
		b.WriteString(" " + f.key + "=" + f.value)
	}
	b.WriteByte('\n')
	return b.String()
}

func success(cmd string) message { return command(cmd).with("rc", "0") }

// refusal is a reply that reports an error. The reason must be one word.
func refusal(cmd, reason string) message { return command(cmd).with("rc", "-1").with("msg", reason) }

// err returns the error that a reply reports. Launchers may leave rc out on success.
func (m message) err() error {
	if rc := m.get("rc"); rc != "" && rc != "0" {
		return fmt.Errorf("the launcher refused: %s", strings.TrimSpace("rc="+rc+" "+m.get("msg")))
	}
	return nil
}

// withVersion adds the fields that init and its reply share.
func withVersion(m message) message { return m.with("pmi_version", "1").with("pmi_subversion", "1") }
