package pmi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

// The variables of a job without a launcher.
const (
	envRank        = "VERBENA_RANK"
	envSize        = "VERBENA_SIZE"
	envMeet        = "VERBENA_MEET"
	envSecretFile  = "VERBENA_SECRET_FILE"
	envMeetTimeout = "VERBENA_MEET_TIMEOUT"
	// envIndex is the rank of a pod in a Kubernetes Indexed Job.
	envIndex = "JOB_COMPLETION_INDEX"
)

const (
	defaultMeetTimeout = 5 * time.Minute
	// noticeAfter is when a rank says what it is waiting for.
	noticeAfter = 15 * time.Second
	maxMeeting  = 1 << 20
)

// A meeting is how ranks without a launcher find each other. Rank 0 runs a [hub], and every rank is a [guest] of it.
type meeting struct {
	rank, size int
	host, port string
	tls        *tls.Config
	timeout    time.Duration
}

func (m *meeting) address() string { return net.JoinHostPort(m.host, m.port) }

func fromMeeting(ctx context.Context) (*Client, error) {
	m, err := readMeeting()
	if err != nil {
		return nil, err
	}
	join := m.call
	if m.rank == 0 {
		join = m.convene
	}
	g, err := join(ctx)
	if err != nil {
		return nil, fmt.Errorf("rank %d: %w", m.rank, err)
	}
	return &Client{conn: newConn(g), rank: m.rank, size: m.size}, nil
}

func readMeeting() (m *meeting, err error) {
	rankName := envRank
	if os.Getenv(envRank) == "" && os.Getenv(envIndex) != "" {
		rankName = envIndex
	}
	var missing []string
	for _, name := range [...]string{rankName, envSize, envMeet, envSecretFile} {
		if os.Getenv(name) == "" {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("for the ranks to meet without a launcher, also set %s", strings.Join(missing, ", "))
	}
	m = new(meeting)
	if m.size, err = envInt(envSize, 1, maxMeeting); err != nil {
		return nil, err
	}
	if m.rank, err = envInt(rankName, 0, m.size-1); err != nil {
		return nil, err
	}
	m.host, m.port, _ = net.SplitHostPort(os.Getenv(envMeet))
	if port, err := strconv.ParseUint(m.port, 10, 16); err != nil || port == 0 || m.host == "" {
		return nil, fmt.Errorf("%s=%q is not rank 0's HOST:PORT, such as node0:7400 or [fd00::1]:7400", envMeet, os.Getenv(envMeet))
	}
	m.timeout, err = time.ParseDuration(cmp.Or(os.Getenv(envMeetTimeout), defaultMeetTimeout.String()))
	if err != nil || m.timeout <= 0 {
		return nil, fmt.Errorf("%s=%q is not a time such as 90s or 10m", envMeetTimeout, os.Getenv(envMeetTimeout))
	}
	secret, err := readSecret(os.Getenv(envSecretFile))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", envSecretFile, err)
	}
	m.tls, err = tlsFor(secret)
	return m, err
}

// convene is rank 0's way in. It listens on every interface, since its name may not resolve yet, or may be a proxy's.
func (m *meeting) convene(ctx context.Context) (*guest, error) {
	at := ":" + m.port
	if m.host == "localhost" || net.ParseIP(m.host).IsLoopback() {
		at = m.address()
	}
	listener, err := net.Listen("tcp", at)
	if err != nil {
		return nil, fmt.Errorf("%w: is another rank 0 running here? If not, choose another port in %s", err, envMeet)
	}
	ours, theirs := net.Pipe()
	h := startHub(m, listener, theirs)
	return m.enter(ctx, ours, h)
}

// call is the other ranks' way in. It keeps trying, as rank 0 and its name may come late.
func (m *meeting) call(ctx context.Context) (*guest, error) {
	start, noticed := time.Now(), false
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		g, err := m.callOnce(ctx)
		_, final := errors.AsType[*ending](err)
		_, foreign := errors.AsType[*tls.CertificateVerificationError](err)
		switch waited := time.Since(start); {
		case err == nil || final:
			return g, err
		case foreign:
			return nil, fmt.Errorf("%s does not have the secret that is in %s: give all ranks the same %s, and check %s",
				m.address(), os.Getenv(envSecretFile), envSecretFile, envMeet)
		case waited >= m.timeout:
			return nil, fmt.Errorf("rank 0 did not answer at %s within %v (%s): %w", m.address(), m.timeout, envMeetTimeout, err)
		case waited >= noticeAfter && !noticed && ctx.Err() == nil:
			noticed = true
			notify("rank %d waits up to %v for rank 0 at %s: %v", m.rank, m.timeout, m.address(), err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("rank 0 has not answered at %s: %w", m.address(), errors.Join(ctx.Err(), err))
		}
	}
}

func (m *meeting) callOnce(ctx context.Context) (*guest, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: min(handshakeTimeout, m.timeout)}, Config: m.tls}
	conn, err := dialer.DialContext(ctx, "tcp", m.address())
	if err != nil {
		return nil, err
	}
	return m.enter(ctx, conn, nil)
}

// enter returns when all ranks have come. The hub sees to the time limit.
func (m *meeting) enter(ctx context.Context, conn net.Conn, own *hub) (*guest, error) {
	g := newGuest(m.rank, conn, own)
	defer context.AfterFunc(ctx, g.interrupt)()
	hello := command("hello").withInt("rank", m.rank).withInt("size", m.size)
	if _, err := g.exchange(hello.line()); err != nil {
		_ = g.close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return g, nil
}

// notify says what a launcher would.
func notify(format string, args ...any) { fmt.Fprintf(os.Stderr, "verbena: "+format+"\n", args...) }
