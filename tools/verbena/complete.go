package main

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/verbena-mpi/verbena/coll"
	"github.com/verbena-mpi/verbena/mpi/settings"
)

// flagValues completes the flags that take words. A name means the same in every command.
var flagValues = map[string]cobra.CompletionFunc{
	"algorithms":         listOf(algorithmChoices),
	"bind-to":            oneOf(keys(bindings)...),
	"controller":         oneOf("default", "dcqcn", "fixed:"),
	"interface":          listOf(interfaceNames),
	"link":               oneOf(settings.Socket, settings.XDP),
	"map-by":             oneOf(keys(mappings)...),
	"network":            oneOf("switch", "leaf-spine:", "fat-tree:"),
	"opcode":             listOf(func() []string { return commonOpcodes }),
	"recovery":           oneOf("selective-repeat", "go-back-n"),
	"tail-probe":         oneOf("on", "off"),
	"transport":          oneOf(keys(transports)...),
	"type":               oneOf(keys(qpTypes)...),
	"wire":               oneOf(settings.Wires()...),
	"without-extensions": listOf(func() []string { return extensions }),
}

var (
	extensions    = []string{"all", "selective-repeat", "full-packets", "piggybacked-acks"}
	commonOpcodes = []string{"send", "write", "read-request", "read-response", "ack", "nak", "cnp", "req", "rep", "rtu", "rej"}
)

// completeFlags makes the shell complete the values of the flags of cmd and its subcommands.
func completeFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, completionOf(flag)))
	})
	for _, sub := range cmd.Commands() {
		completeFlags(sub)
	}
}

// completionOf offers files or directories where the help of a flag calls its value one.
func completionOf(flag *pflag.Flag) cobra.CompletionFunc {
	if complete, ok := flagValues[flag.Name]; ok {
		return complete
	}
	switch value, _ := pflag.UnquoteUsage(flag); value {
	case "FILE", "COMMAND":
		return anyFile
	case "DIRECTORY":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	}
	return cobra.NoFileCompletions
}

var anyFile = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

// completeRun finds the flag whose value is being typed, which cobra does only for a command whose flags it parses.
func completeRun(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	for i := slices.Index(args, separator); i >= 0; i = slices.Index(args, separator) {
		args = args[i+1:]
	}
	words := respell(cmd.Flags(), append(slices.Clone(args), typed))
	if slices.ContainsFunc(words, func(w string) bool { return w == "--" || !strings.HasPrefix(w, "-") }) {
		return anyFile(cmd, args, typed) // the program, or an argument of it
	}
	if len(words) > 0 { // respell drops the flags of mpiexec that mean nothing here
		name, value, joined := strings.Cut(strings.TrimPrefix(words[len(words)-1], "--"), "=")
		if flag := cmd.Flags().Lookup(name); flag != nil && joined {
			return completionOf(flag)(cmd, args, value)
		}
	}
	return cobra.NoFileCompletions(cmd, args, typed)
}

// oneOf offers words in lower case.
func oneOf[T any](choices ...T) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(lowerCase(choices), "", typed)
	}
}

// listOf offers words after the last comma.
func listOf(choices func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(choices(), typed[:strings.LastIndex(typed, ",")+1], typed)
	}
}

// onlyFirst confines a completion to a command's first argument.
func onlyFirst(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return cobra.NoFileCompletions(cmd, args, typed)
		}
		return complete(cmd, args, typed)
	}
}

func offer(choices []string, prefix, typed string) (offers []string, _ cobra.ShellCompDirective) {
	for _, choice := range choices {
		if strings.HasPrefix(prefix+choice, typed) {
			offers = append(offers, prefix+choice)
		}
	}
	if len(offers) == 1 && strings.HasSuffix(offers[0], ":") { // a number must follow
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func lowerCase[T any](values []T) (words []string) {
	for _, value := range values {
		words = append(words, strings.ToLower(fmt.Sprint(value)))
	}
	return words
}

func keys[T any](choices map[string]T) []string { return slices.Sorted(maps.Keys(choices)) }

func algorithmChoices() (choices []string) {
	for _, kind := range coll.Kinds() {
		for _, algorithm := range coll.Algorithms(kind) {
			choices = append(choices, fmt.Sprint(kind, "=", algorithm))
		}
	}
	return lowerCase(choices)
}

func interfaceNames() (names []string) {
	interfaces, _ := net.Interfaces() // there is then nothing to offer
	for _, i := range interfaces {
		names = append(names, i.Name)
	}
	return names
}
