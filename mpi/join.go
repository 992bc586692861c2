package mpi

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"sync"

	"github.com/verbena-mpi/verbena/internal/pmi"
	"github.com/verbena-mpi/verbena/mpi/internal/reach"
	"github.com/verbena-mpi/verbena/udp/host"
)

const surveyKey = "verbena-survey"

// launched knows who holds the process's one line to its launcher.
var launched struct {
	sync.Mutex
	by *process
}

func addressKey(rank int) string { return "verbena-address-" + strconv.Itoa(rank) }
func memberKey(rank int) string  { return "verbena-member-" + strconv.Itoa(rank) }
func leftKey(rank int) string    { return "verbena-left-" + strconv.Itoa(rank) }

// join finds the rank's job: the one that it was given, or else through its launcher.
func (p *process) join(ctx context.Context, c *config) error {
	if err := c.settle(); err != nil {
		return err
	}
	if c.job != nil {
		return p.open(*c.job, c)
	}
	if err := p.prepareWatch(); err != nil {
		return err
	}
	launched.Lock()
	defer launched.Unlock()
	if launched.by != nil && !launched.by.left.Load() {
		return errors.New("this process has joined it already")
	}
	launcher, err := pmi.Open(ctx)
	if errors.Is(err, pmi.ErrNoLauncher) {
		return p.runAlone(c)
	}
	if err != nil {
		return err
	}
	launcher.SetPatience(c.Patience)
	if err := p.joinLaunched(ctx, launcher, c); err != nil {
		if p.device != nil {
			err = errors.Join(err, p.nic.Close())
		}
		if _, blamed := errors.AsType[*refusal](err); !blamed {
			err = fmt.Errorf("rank %d: %w", launcher.Rank(), err)
			if c.mayAbort && ctx.Err() == nil { // only this rank may know, and srun would let the others wait for it
				fmt.Fprintln(os.Stderr, cannotJoin(err))
				launchedJob(launcher, nil).Abort(1)
			}
		}
		return errors.Join(err, launcher.Close())
	}
	p.launcher, launched.by = launcher, p
	return nil
}

func (p *process) runAlone(c *config) error {
	if _, err := drawSurvey(make([]member, 1), c.Settings).apply(c, 0, 1); err != nil {
		return err
	}
	addrs, err := c.localAddresses()
	if err != nil {
		return err
	}
	return p.openAt(addrs, Job{Size: 1, Key: []byte(rand.Text()), Host: host.System{}, Abort: abortAlone}, c)
}

func abortAlone(code int) {
	fmt.Fprintf(os.Stderr, "rank 0 aborted with code %d\n", code)
	os.Exit(code)
}

// A joining is a rank on its way into a launcher's job.
type joining struct {
	*config
	launcher *pmi.Client
	self     member
	members  []member // at rank 0 alone
	survey   survey

	// Only the rank that leads its station has these.
	candidates []reach.Candidate
	prober     prober
}

// joinLaunched meets the other ranks three times. By the first, each has introduced itself; by the second, rank 0 has drawn
// up the survey; by the last, each listens at the address that it gives. A job on several hosts meets in between too, when
// it has probed. Only rank 0 makes more calls of PMI as the job grows.
func (p *process) joinLaunched(ctx context.Context, launcher *pmi.Client, c *config) error {
	j := &joining{config: c, launcher: launcher, self: c.member(findPlace())}
	defer j.stopProbing()
	if err := j.shareSurvey(ctx); err != nil {
		return err
	}
	at, err := j.survey.apply(c, launcher.Rank(), launcher.Size())
	if err != nil {
		return err
	}
	addrs, err := j.chooseAddresses(ctx, at)
	if err != nil {
		return err
	}
	job := launchedJob(launcher, []byte(j.survey.Secret))
	job.Host = host.System{Crowded: at.neighbours > j.self.Place.Processors, SpareP: c.mayAbort && procsAreDefault()}
	p.neighbours, p.spareProcessors = at.neighbours, j.self.Place.Processors/at.neighbours-1
	if err := p.openAt(addrs, job, c); err != nil {
		return err
	}
	if err := launcher.Put(addressKey(launcher.Rank()), formatRails(p.rails)); err != nil {
		return err
	}
	if launcher.Rank() == 0 {
		if err := launcher.PutTimes(pmi.Times{Patience: c.Patience, Grace: c.Grace}); err != nil {
			return err
		}
	}
	// All ranks want the same, and some launchers refuse a key that is there already.
	if c.KeepGoing && launcher.Rank() == 0 {
		if err := launcher.Put(pmi.KeepGoingKey, []byte{1}); err != nil {
			return err
		}
	}
	return launcher.Barrier(ctx)
}

// shareSurvey gets the survey that rank 0 draws up. Only that rank reads what all have said.
func (j *joining) shareSurvey(ctx context.Context) error {
	first := j.launcher.Rank() == 0
	if !first {
		if err := j.launcher.PutJSON(memberKey(j.launcher.Rank()), j.self); err != nil {
			return err
		}
	}
	if err := j.launcher.Barrier(ctx); err != nil {
		return err
	}
	if first {
		if err := j.takeSurvey(ctx); err != nil {
			return err
		}
		if err := j.launcher.PutJSON(surveyKey, j.survey); err != nil {
			return err
		}
	}
	if err := j.launcher.Barrier(ctx); err != nil || first {
		return err
	}
	return j.launcher.GetJSON(surveyKey, &j.survey)
}

func (j *joining) takeSurvey(ctx context.Context) error {
	j.members = make([]member, j.launcher.Size())
	j.members[0] = j.self
	for rank := 1; rank < len(j.members); rank++ {
		// Of another version's member, all but the build may be of the wrong shape.
		m := &j.members[rank]
		err := j.launcher.GetJSON(memberKey(rank), m)
		if r := m.Build.objection(rank, j.self.Build); r != nil && (err == nil || m.Build.Format != "") {
			j.survey = survey{Refusal: r}
			return nil
		}
		if err != nil {
			return err
		}
	}
	if j.survey = drawSurvey(j.members, j.Settings); j.survey.Refusal == nil {
		j.survey.Secret = rand.Text()
		if err := j.openFirstHub(ctx); err != nil {
			j.survey = survey{Refusal: &refusal{Reason: err.Error()}}
		}
	}
	return nil
}

func launchedJob(launcher *pmi.Client, secret []byte) Job {
	resolveRails := func(rank int) ([]netip.AddrPort, error) {
		text, err := launcher.Get(addressKey(rank))
		if err != nil {
			return nil, err
		}
		return parseRails(text)
	}
	return Job{
		Rank: launcher.Rank(), Size: launcher.Size(), Key: secret, ResolveRails: resolveRails,
		Resolve: func(rank int) (netip.AddrPort, error) {
			addrs, err := resolveRails(rank)
			if err != nil {
				return netip.AddrPort{}, err
			}
			return addrs[0], nil
		},
		// PMI shows a value only after a barrier, but verbena run does at once.
		HasLeft: func(rank int) bool {
			_, err := launcher.Get(leftKey(rank))
			return err == nil
		},
		MarkLeft: func() error { return launcher.Put(leftKey(launcher.Rank()), []byte{1}) },
		Abort: func(code int) {
			_ = launcher.Abort(code) // if it cannot be told, it sees the exit
			os.Exit(code)
		},
	}
}
