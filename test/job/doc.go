// Package job tests whole jobs: MPI programs in real processes, started by the verbena command, on one host and across
// network namespaces.
package job
