package main

import (
	"math"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/tools/internal/nic"
	"github.com/verbena-mpi/verbena/tools/internal/pingpong"
	"github.com/verbena-mpi/verbena/verbs"
)

const pingpongHelp = `Pingpong bounces a message off ibv_rc_pingpong, ibv_uc_pingpong, ibv_ud_pingpong
or itself. With HOST it is the client, and without it the server of one client.

Give both sides the same type, size, MTU and rounds. rdma-core's programs also
need -g with the index of a RoCEv2 GID, which is 1 for IPv4 on Soft-RoCE.`

// maxQueueDepth bounds the requests that a command keeps posted.
const maxQueueDepth = 1 << 16

func pingpongCommand() *cobra.Command {
	var config pingpong.Config
	cmd := &cobra.Command{
		Use:     "pingpong [flags] [HOST]",
		Short:   "Time round trips of SENDs, as ibv_rc_pingpong does",
		Long:    pingpongHelp,
		Example: "  verbena pingpong -s 64\n  verbena pingpong -s 64 127.0.0.1",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config.Out = cmd.OutOrStdout()
			if config.Type == verbs.UD && !cmd.Flags().Changed("size") {
				config.Size = pingpong.DefaultUDSize
			}
			if config.Local.IsUnspecified() {
				config.Local = netip.Addr{}
			}
			if len(args) == 0 {
				return pingpong.Serve(untilStopped(cmd), config)
			}
			return pingpong.Ping(untilStopped(cmd), args[0], config)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.Var(chosen(&config.Type, verbs.RC, qpTypes), "type", "use a queue pair of the `TYPE` rc, uc or ud (default rc)")
	set.VarP(inRange(&config.Rounds, pingpong.DefaultRounds, 1, math.MaxInt32), "iters", "n", "play `ROUNDS`")
	set.VarP(inRange(&config.Size, pingpong.DefaultSize, 0, nic.MaxSize), "size", "s", "send messages of `BYTES`; on UD the default is 1024")
	set.VarP(parsed(&config.MTU, pingpong.DefaultMTU, parseMTU), "mtu", "m", "the path MTU in `BYTES`")
	set.VarP(inRange(&config.Depth, pingpong.DefaultDepth, 1, maxQueueDepth), "rx-depth", "r", "keep `N` receives posted")
	set.BoolVarP(&config.Check, "chk", "c", false, "check every message; the other side needs -c too")
	set.VarP(inRange(&config.Port, pingpong.DefaultPort, 0, math.MaxUint16), "port", "p", "the server's TCP `PORT`")
	set.VarP(parsed(&config.Local, netip.Addr{}, parseHost), "address", "a", "this side's `ADDRESS` (default that of the TCP connection)")
	addNICFlags(cmd, &config.NIC)
	return cmd
}
