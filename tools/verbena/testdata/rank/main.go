// Rank is the program that the launcher's tests run. Each argument is one rank's steps, joined by commas; ranks past
// the last argument use that one.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/verbena-mpi/verbena/internal/pmi"
)

var (
	client *pmi.Client
	caught = make(chan os.Signal, 8)
)

func main() {
	rank, _ := strconv.Atoi(os.Getenv(pmi.EnvRank))
	for step := range strings.SplitSeq(os.Args[min(rank+1, len(os.Args)-1)], ",") {
		name, arg, _ := strings.Cut(step, "=")
		if err := perform(name, arg); err != nil {
			log.Fatal(err)
		}
	}
}

func perform(step, arg string) (err error) {
	n, _ := strconv.Atoi(arg)
	switch step {
	case "init":
		client, err = pmi.Open(context.Background())
	case "barrier":
		err = client.Barrier(context.Background())
	case "meet":
		err = meet()
	case "finalize":
		err = client.Finalize()
	case "abort":
		err = client.Abort(n)
	case "exit":
		os.Exit(n)
	case "complain":
		_, err = os.Stderr.WriteString(strings.Repeat("trouble\n", n) + "last words")
	case "pid":
		fmt.Println(os.Getpid())
	case "child", "daemon":
		cmd := exec.Command(os.Args[0], "hang")
		cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: step == "daemon"}
		if err = cmd.Start(); err == nil {
			fmt.Println(cmd.Process.Pid)
		}
	case "deaf":
		signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	case "keep-going":
		err = client.Put(pmi.KeepGoingKey, nil)
	case "patience":
		err = client.PutTimes(pmi.Times{Patience: time.Duration(n) * time.Second})
	case "grace":
		err = client.PutTimes(pmi.Times{Grace: time.Duration(n) * time.Second})
	case "dead":
		var dead []byte
		dead, err = client.Get(pmi.DeadKey)
		fmt.Printf("dead: %s\n", dead)
	case "kill", "stop", "kill-agent":
		pid, sig := os.Getpid(), syscall.SIGKILL
		if step == "stop" {
			sig = syscall.SIGSTOP
		} else if step == "kill-agent" {
			pid = os.Getppid()
		}
		err = syscall.Kill(pid, sig)
	case "catch":
		signal.Notify(caught, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	case "signal":
		fmt.Println(unix.SignalName((<-caught).(syscall.Signal)))
	case "input":
		_, err = fmt.Scanln()
	case "hang":
		time.Sleep(time.Minute)
		err = fmt.Errorf("process %d was never ended", os.Getpid())
	default:
		err = fmt.Errorf("unknown step %q", step)
	}
	return err
}

// meet prints what the next rank published, and the number of ranks on this node.
func meet() error {
	rank, size := client.Rank(), client.Size()
	if err := client.Put(fmt.Sprint("card", rank), fmt.Appendf(nil, "rank %d", rank)); err != nil {
		return err
	}
	if err := client.Barrier(context.Background()); err != nil {
		return err
	}
	card, err := client.Get(fmt.Sprint("card", (rank+1)%size))
	if err != nil {
		return err
	}
	fmt.Printf("%d of %d met %s, %s local\n", rank, size, card, os.Getenv("MPI_LOCALNRANKS"))
	return nil
}
