package pmi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/pmi"
)

const initLine = "cmd=init pmi_version=1 pmi_subversion=1"

func handle(t *testing.T, s *pmi.Server, rank int, line string) []pmi.Reply {
	t.Helper()
	replies, fault := s.Handle(rank, line)
	require.Nil(t, fault)
	return replies
}

func TestServerAnswers(t *testing.T) {
	s := pmi.NewServer("job", 6)
	s.Place([]int{0, 0, 1, 1, 2, 0}, []int{0, 1, 1, 1, 1, 1})
	for _, step := range [][2]string{
		{"cmd=init pmi_version=2 pmi_subversion=0", "cmd=response_to_init rc=-1 msg=unsupported_version pmi_version=1 pmi_subversion=1"},
		{initLine, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1"},
		{"cmd=get_maxes", "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024"},
		{"cmd=get_appnum", "cmd=appnum rc=0 appnum=1"},
		{"cmd=get_universe_size", "cmd=universe_size rc=0 size=6"},
		{"cmd=get_my_kvsname", "cmd=my_kvsname rc=0 kvsname=job"},
		{"cmd=get kvsname=job key=PMI_process_mapping", "cmd=get_result rc=0 value=(vector,(0,2,2),(2,1,1),(0,1,1))"},
		{"cmd=get kvsname=job key=k", "cmd=get_result rc=-1 msg=key_not_found"},
		{"cmd=put  kvsname=job key=k value=a=b c ", "cmd=put_result rc=0"},
		{"cmd=get kvsname=job key=k", "cmd=get_result rc=0 value=a=b c"},
		{"cmd=put kvsname=job value=v", "cmd=put_result rc=-1 msg=invalid_key"},
		{"cmd=put kvsname=job key=k value=" + strings.Repeat("v", 1024), "cmd=put_result rc=-1 msg=value_too_long"},
		{"cmd=finalize", "cmd=finalize_ack rc=0"},
	} {
		assert.Equal(t, []pmi.Reply{{Rank: 1, Line: step[1] + "\n"}}, handle(t, s, 1, step[0]))
	}
}

func TestBarrierWaitsForEveryRank(t *testing.T) {
	s := pmi.NewServer("job", 2)
	handle(t, s, 0, initLine)
	handle(t, s, 1, initLine)
	const out = "cmd=barrier_out rc=0\n"
	for first := range 2 {
		assert.Empty(t, handle(t, s, first, "cmd=barrier_in"))
		assert.Equal(t, []pmi.Reply{{Rank: 0, Line: out}, {Rank: 1, Line: out}}, handle(t, s, 1-first, "cmd=barrier_in"))
	}
}

func TestServerFindsFaults(t *testing.T) {
	const exit, barrier, finalize = "exit", "cmd=barrier_in", "cmd=finalize"
	type step struct {
		rank int
		line string
	}
	// Rank 1 is at fault, and that shows at the last step.
	for _, test := range []struct {
		reason string
		steps  []step
	}{
		{"before Init", []step{{0, initLine}, {0, barrier}, {1, exit}}},
		{"before Init", []step{{1, exit}, {0, initLine}}},
		{"without Finalize", []step{{1, initLine}, {1, exit}}},
		{"without Finalize", []step{{1, initLine}, {1, barrier}, {1, exit}}},
		{"wait for it", []step{{0, initLine}, {1, initLine}, {1, finalize}, {0, barrier}, {1, exit}}},
		{"wait for it", []step{{0, initLine}, {1, initLine}, {1, finalize}, {1, exit}, {0, barrier}}},
		{"code 9", []step{{1, initLine}, {1, barrier}, {1, "cmd=abort exitcode=9 message=out of luck"}}},
		{"out of turn", []step{{1, barrier}}},
		{"out of turn", []step{{1, initLine}, {1, barrier}, {1, barrier}}},
		{`unsupported PMI command "spawn"`, []step{{1, initLine}, {1, "mcmd=spawn"}}},
		{"not a PMI-1 message", []step{{1, ""}}},
	} {
		s := pmi.NewServer("job", 2)
		var fault *pmi.Fault
		for _, step := range test.steps {
			require.Nil(t, fault, test.steps)
			if step.line == exit {
				fault = s.Exited(step.rank)
			} else {
				_, fault = s.Handle(step.rank, step.line)
			}
		}
		require.NotNil(t, fault, test.steps)
		assert.Equal(t, 1, fault.Rank)
		assert.Contains(t, fault.Reason, test.reason)
	}
}
