// Package enum names the constants of small numeric types.
package enum

import "fmt"

// Name returns the entry of a table for a value. Where there is none, it puts the value's number in the format.
func Name[T ~uint8](names []string, value T, format string) string {
	if int(value) < len(names) && names[value] != "" {
		return names[value]
	}
	return fmt.Sprintf(format, uint8(value))
}
