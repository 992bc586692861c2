package main

import (
	"encoding/hex"
	"errors"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/verbena-mpi/verbena/tools/internal/nic"
	"github.com/verbena-mpi/verbena/tools/internal/peer"
	"github.com/verbena-mpi/verbena/verbs"
)

const peerHelp = `Peer opens one queue pair with the numbers that you give, to test a card or an
FPGA by hand. It prints every completion and event, why it dropped each packet
that it dropped, and at the end its counters. Numbers may be in hex, with 0x.

OPERATION is serve, which is the default, or the request to send: send, send-imm,
send-inv, write, write-imm, read, fetch-add or compare-swap. Whichever it is, the
peer may send, and may read, write and use atomics on the region.

The exit status is 0 if all went well, 1 for a mistake in the command, 2 if a
request or the queue pair failed or the count was not reached, and 3 if nothing
failed but a faulty packet was dropped.`

const peerExample = `  verbena peer --local 127.0.0.2 --qpn 0x12 --remote 127.0.0.1 --remote-qpn 0x11 --rkey 0xabc
  verbena peer --local 127.0.0.1 --qpn 0x11 --remote 127.0.0.2 --remote-qpn 0x12 --remote-rkey 0xabc read --size 16`

func peerCommand() *cobra.Command {
	var flags peerFlags
	cmd := &cobra.Command{
		Use:               "peer [flags] [OPERATION]",
		Short:             "Send or serve any operation on a queue pair that is set up by hand",
		Long:              peerHelp,
		Example:           peerExample,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: onlyFirst(oneOf(keys(operations)...)),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := flags.config(append(args, serveOperation)[0], cmd.Flags().Changed)
			if err != nil {
				return err
			}
			config.Out = cmd.OutOrStdout()
			return peer.Run(untilStopped(cmd), config)
		},
	}
	cmd.Flags().SortFlags = false
	flags.addQP(cmd)
	flags.addMemory(cmd)
	flags.addRequest(cmd)
	cmd.AddCommand(rawCommand())
	return cmd
}

// peerFlags is a configuration, and the flags that it is completed from.
type peerFlags struct {
	peer.Config
	request             verbs.SendWR
	retries, rnrRetries int
	regionSize, size    int
	data                string
	solicited           bool
}

const max24 = 1<<24 - 1

func (f *peerFlags) addQP(cmd *cobra.Command) {
	set, attr := cmd.Flags(), &f.Attr
	set.Var(chosen(&f.Type, verbs.RC, qpTypes), "type", "the queue pair's `TYPE`: rc, uc or ud (default rc)")
	set.Var(parsed(&f.Local, netip.AddrPort{}, parseHostPort), "local", "this side's `IP[:PORT]` (default that of the route to the peer)")
	set.Var(parsed(&attr.Peer, netip.AddrPort{}, parseHostPort), "remote", "the peer's `IP[:PORT]`, or on UD a multicast group")
	set.Var(inRange(&f.Num, 0, 2, max24-1), "qpn", "this queue pair's `NUMBER` (default random)")
	set.Var(inRange(&attr.PeerQP, 0, 1, max24), "remote-qpn", "the peer's queue pair's `NUMBER`")
	set.Var(inRange(&attr.SendPSN, 0, 0, max24), "psn", "the first `PSN` that this side sends")
	set.Var(inRange(&attr.RecvPSN, 0, 0, max24), "remote-psn", "the first `PSN` that the peer sends")
	set.Var(inRange(&attr.QKey, 0, 0, math.MaxUint32), "qkey", "this UD queue pair's `KEY`")
	set.Var(inRange(&f.PeerQKey, 0, 0, math.MaxUint32), "remote-qkey", "the peer's UD `KEY` (default this side's)")
	set.Var(parsed(&f.Group, netip.Addr{}, parseHost), "join", "on UD, receive what is sent to the multicast `GROUP`")
	set.Var(parsed(&attr.PathMTU, 1024, parseMTU), "mtu", "the path MTU in `BYTES`")
	set.Var(parsed(&attr.AckTimeout, 537*time.Millisecond, parsePositiveDuration), "timeout", "send a packet again after this `TIME`")
	set.Var(inRange(&f.retries, 7, 0, 7), "retries", "send a packet again up to `N` times")
	set.Var(parsed(&attr.RNRDelay, verbs.DefaultRNRDelay, parsePositiveDuration), "rnr-delay", "tell a peer that finds no receive to wait this `TIME`")
	set.Var(inRange(&f.rnrRetries, 7, 0, 7), "rnr-retries", "retry `N` times if the peer has no receive; 7 is without end")
}

func (f *peerFlags) addMemory(cmd *cobra.Command) {
	set := cmd.Flags()
	set.Var(inRange(&f.Region.Addr, 0, 0, math.MaxUint64), "addr", "the `ADDRESS` of this side's region")
	set.Var(inRange(&f.regionSize, 1<<16, 1, nic.MaxSize), "region-size", "the region's size in `BYTES`")
	set.Var(inRange(&f.Region.RKey, 0, 1, math.MaxUint32), "rkey", "the region's `KEY` (default random)")
	set.Var(inRange(&f.Receives, 64, 0, maxQueueDepth), "receives", "keep `N` receives posted")
	set.Var(inRange(&f.ReceiveSize, 1<<16, 0, nic.MaxSize), "receive-size", "the `BYTES` in each receive")
}

func (f *peerFlags) addRequest(cmd *cobra.Command) {
	set, wr := cmd.Flags(), &f.request
	set.Var(inRange(&wr.RemoteAddr, 0, 0, math.MaxUint64), "remote-addr", "the `ADDRESS` in the peer's memory")
	set.Var(inRange(&wr.RKey, 0, 0, math.MaxUint32), "remote-rkey", "the `KEY` of the peer's memory, or the one to invalidate")
	set.Var(inRange(&f.size, 64, 0, nic.MaxSize), "size", "move `BYTES`, or as many as --data has")
	set.Var(parsed(&f.data, "", parseHex), "data", "fill messages and the region with these bytes in `HEX` (default 000102...ff)")
	set.Var(inRange(&wr.Imm, 0, 0, math.MaxUint32), "imm", "the immediate `VALUE`")
	set.Var(inRange(&wr.Operand, 1, 0, math.MaxUint64), "operand", "the `VALUE` to add, or to swap in")
	set.Var(inRange(&wr.Compare, 0, 0, math.MaxUint64), "compare", "the `VALUE` to compare with")
	set.BoolVar(&f.solicited, "solicited", false, "set the solicited-event bit")
	set.Var(inRange(&f.Count, 0, 0, math.MaxInt), "count", "end after `N` requests (default 1), or N messages served; 0 is without end")
	set.Var(inRange(&f.Outstanding, 1, 1, maxQueueDepth), "outstanding", "have up to `N` requests unfinished")
	set.Var(parsed(&f.Duration, 0, parsePositiveDuration), "duration", "end after this `TIME` at the latest")
}

func parseHex(text string) (string, error) {
	data, err := hex.DecodeString(strings.TrimPrefix(text, "0x"))
	if err != nil || len(data) == 0 {
		return "", errors.New("it must be pairs of hexadecimal digits")
	}
	return string(data), nil
}
