// Package outsider tests whole jobs against a process that lacks their secret. The tests of each wire have the single packets.
package outsider
