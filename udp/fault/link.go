// Package fault makes a real link unreliable, from a seed. It acts on what the link receives, so that every datagram
// still leaves its sender with the IP ID that its checksum covers.
package fault

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/verbena-mpi/verbena/udp"
)

// A Site says where a link is, for the rules that ask.
type Site struct {
	// Rank receives through the link. Ranks draw differently from one seed.
	Rank int
	// IWARP says that the datagrams are iWARP's, and not RoCE's.
	IWARP bool
	// Addrs returns where a rank sends from. Receive calls it for each rank that a rule names, until it succeeds.
	Addrs func(rank int) ([]netip.AddrPort, error)
	// Report, if set, is lent the link's tally after each Receive that may have changed it.
	Report func(Tally)
}

// A Link applies faults to what another link receives. The seed decides which are drawn for its nth datagram.
type Link struct {
	udp.Link
	site    Site
	rules   []armed
	stages  [actions][]*armed
	random  *rand.Rand
	observe func(datagram udp.Run, fate string)
	fates   []string // of the datagram in hand, if observed

	batch  []udp.Run // what Receive is about to return
	held   *armed    // which makes the last of batch wait for a datagram to pass it
	copies []byte
	line   *delayLine // nil if no rule needs one
	fds    []int
	tally  Tally

	mu        sync.Mutex // guards published
	published Tally
}

var _ udp.Link = (*Link)(nil)

// Wrap returns a Link that receives from link, and leaves all else to it. It owns link, even if it fails.
func (p *Plan) Wrap(link udp.Link, site Site) (l *Link, err error) {
	l = newLink(link, p.rules, site, rand.NewPCG(p.Seed, uint64(site.Rank)))
	if site.Addrs == nil && slices.ContainsFunc(p.rules, func(r rule) bool { return r.from != anyRank }) {
		err = errors.New("from= needs the addresses of ranks")
	} else if p.Delays() {
		l.line, err = newDelayLine()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("fault: %w", err), link.Close())
	}
	return l, nil
}

func newLink(link udp.Link, rules []rule, site Site, source rand.Source) *Link {
	n := len(rules)
	l := &Link{Link: link, site: site, random: rand.New(source), rules: make([]armed, n), tally: make(Tally, n), published: make(Tally, n)}
	for i, r := range rules {
		if l.rules[i] = (armed{rule: r, Count: &l.tally[i]}); r.to == anyRank || r.to == site.Rank {
			l.stages[r.action] = append(l.stages[r.action], &l.rules[i])
		}
	}
	return l
}

// Unwrap returns the link beneath.
func (l *Link) Unwrap() udp.Link { return l.Link }

// Rails is [udp.Rails] of the link beneath. Sending meets no faults, so it may go round this one.
func (l *Link) Rails() []udp.Link { return udp.Rails(l.Link) }

// Observe has Receive lend f each datagram as it arrived, with a text that says what was done to it, if anything. It must
// come before the first Receive.
func (l *Link) Observe(f func(datagram udp.Run, fate string)) { l.observe = f }

// Tally returns the counts so far. It is safe from any goroutine.
func (l *Link) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.published)
}

// FDs has one that is readable when a delayed datagram is due.
func (l *Link) FDs() []int {
	inner := l.Link.FDs()
	if l.line == nil {
		return inner
	}
	if len(l.fds) == 0 || !slices.Equal(l.fds[1:], inner) {
		l.fds = append([]int{l.line.fd()}, inner...)
	}
	return l.fds
}

// Close closes the link beneath, and drops what is delayed.
func (l *Link) Close() error {
	if l.line == nil {
		return l.Link.Close()
	}
	return errors.Join(l.Link.Close(), l.line.close())
}

// Receive returns what survives, each datagram as a run of its own. It keeps only delayed ones for a later call, as no
// descriptor would wake the caller for any other.
func (l *Link) Receive() []udp.Run {
	l.batch, l.copies, l.held = l.batch[:0], l.copies[:0], nil
	arrived := l.poll()
	if l.held != nil {
		// Links often yield one datagram at a time, so look once for another. That reuses the memory of those in hand.
		for i := range l.batch {
			l.batch[i].Data = l.copyOf(l.batch[i].Data)
		}
		l.poll()
	}
	if arrived || len(l.batch) > 0 {
		l.publish()
	}
	return l.batch
}

func (l *Link) poll() (arrived bool) {
	runs := l.Link.Receive()
	for _, run := range runs {
		datagram := run
		for _, data := range run.Datagrams() {
			datagram.Data, datagram.Segment, l.fates = data, len(data), l.fates[:0]
			if l.admit(datagram); l.observe != nil {
				l.observe(datagram, strings.Join(l.fates, "; "))
			}
		}
	}
	if l.line != nil {
		l.line.release(l.place)
	}
	return len(runs) > 0
}

// admit draws the fate of one datagram, whose data it leaves unchanged.
func (l *Link) admit(datagram udp.Run) {
	if l.strike(drop, &datagram) {
		return
	}
	if l.strike(duplicate, &datagram) {
		twin := datagram
		twin.Data = l.copyOf(datagram.Data) // the caller may change either
		l.deliver(twin)
	}
	l.deliver(datagram)
}

// deliver applies the faults that damage or delay a datagram.
func (l *Link) deliver(datagram udp.Run) {
	damaged := datagram // rules go by the data as it came
	if len(datagram.Data) > 0 && l.strike(corrupt, &datagram) {
		damaged.Data = l.copyOf(datagram.Data)
		bit := l.random.IntN(8 * len(damaged.Data))
		damaged.Data[bit/8] ^= 1 << (bit % 8)
	}
	if l.strike(mark, &datagram) {
		damaged.Congested = true
	}
	switch due, lost := l.detain(&datagram); {
	case lost:
	case due > 0:
		l.line.add(damaged, due)
	default:
		l.place(damaged)
	}
}

// detain returns when a datagram is due by the delay line's clock, or zero for at once.
func (l *Link) detain(datagram *udp.Run) (due time.Duration, lost bool) {
	for _, a := range [...]action{rate, delay} {
		for _, r := range l.stages[a] {
			if !r.draws(l, datagram) {
				continue
			}
			var fits bool
			if due, fits = r.postpone(max(due, l.line.now()), len(datagram.Data), l.random); !fits || l.line.full() {
				r.Overflowed++
				l.tell(r, "lost to a full queue")
				return 0, true
			}
			l.fire(r)
		}
	}
	return due, false
}

// place adds a datagram to the batch.
func (l *Link) place(datagram udp.Run) {
	l.batch = append(l.batch, datagram)
	var hold *armed
	for _, r := range l.stages[reorder] {
		if r.draws(l, &datagram) { // drawn in any case, so that later draws do not depend on timing
			hold = r
		}
	}
	if last := len(l.batch) - 1; l.held != nil {
		l.batch[last-1], l.batch[last], hold = l.batch[last], l.batch[last-1], nil
		l.fire(l.held)
	}
	l.held = hold
}

// strike shows a datagram to every rule of an action, and reports whether any fired.
func (l *Link) strike(a action, datagram *udp.Run) (hit bool) {
	for _, r := range l.stages[a] {
		if r.draws(l, datagram) {
			hit = true
			l.fire(r)
		}
	}
	return hit
}

func (l *Link) fire(r *armed) {
	if r.Fired++; !r.isUniform() {
		l.tell(r, actionNames[r.action].outcome)
	}
}

func (l *Link) tell(r *armed, outcome string) {
	if l.observe != nil {
		l.fates = append(l.fates, fmt.Sprintf("%s at rank %d: %s", outcome, l.site.Rank, r.text))
	}
}

func (l *Link) publish() {
	l.mu.Lock()
	copy(l.published, l.tally)
	l.mu.Unlock()
	if l.site.Report != nil {
		l.site.Report(l.tally)
	}
}

// copyOf returns a copy of data that lasts until the next Receive.
func (l *Link) copyOf(data []byte) []byte {
	start := len(l.copies)
	l.copies = append(l.copies, data...)
	return l.copies[start:len(l.copies):len(l.copies)]
}
