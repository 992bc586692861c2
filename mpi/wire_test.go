package mpi_test

import (
	"flag"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi"
	"github.com/verbena-mpi/verbena/mpi/mpitest"
	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/udp/host"
)

func TestWireIsAFlag(t *testing.T) {
	var wire mpi.Wire
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Var(&wire, "wire", "")
	for name, want := range map[string]mpi.Wire{"roce": mpi.RoCE, "iwarp-udp": mpi.IWARPUDP, "iwarp-tcp": mpi.IWARPTCP} {
		require.NoError(t, flags.Parse([]string{"-wire", name}))
		require.Equal(t, want, wire)
		require.Equal(t, name, wire.String())
	}
	require.ErrorContains(t, flags.Parse([]string{"-wire", "tcp"}), `unknown wire "tcp": choose roce, iwarp-udp or iwarp-tcp`)
}

func TestOptionComesBeforeTheEnvironment(t *testing.T) {
	requireWire := func(want mpi.Wire, opts ...mpi.Option) {
		world, err := mpi.Init(t.Context(), opts...)
		require.NoError(t, err)
		require.Equal(t, want, world.Wire())
		require.NoError(t, world.Close())
	}
	t.Setenv(settings.EnvWire, "")
	requireWire(mpi.RoCE)
	t.Setenv(settings.EnvWire, "iwarp-tcp")
	requireWire(mpi.IWARPTCP)
	requireWire(mpi.IWARPUDP, mpi.WithWire(mpi.IWARPUDP))
}

func TestUnknownWireIsRefused(t *testing.T) {
	t.Setenv(settings.EnvWire, "tin")
	_, err := mpi.Init(t.Context())
	require.ErrorContains(t, err, `VERBENA_WIRE: unknown wire "tin"`)
	_, err = mpi.Init(t.Context(), mpi.WithWire("copper"))
	require.ErrorContains(t, err, `unknown wire "copper"`)
	require.NoError(t, mpitest.Loopback(2, (*mpi.Comm).Barrier), "an arranged job ignores the environment")
}

func TestJobNeedsTheLinkOfItsWire(t *testing.T) {
	job := mpi.WithJob(mpi.Job{Size: 1, Host: host.System{}})
	for wire, field := range map[mpi.Wire]string{mpi.RoCE: "ListenUDP", mpi.IWARPUDP: "ListenUDP", mpi.IWARPTCP: "ListenTCP"} {
		_, err := mpi.Init(t.Context(), job, mpi.WithWire(wire))
		require.ErrorContains(t, err, field)
	}
}
