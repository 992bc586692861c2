//go:build amd64 && !verbena_portable

package crc

func init() {
	if hasCLMUL128 {
		Kernels = append(Kernels, Kernel{"clmul128", update128, copy128, multiply3CLMUL})
	}
	if hasCLMUL256 {
		Kernels = append(Kernels, Kernel{"clmul256", update256, copy256, multiply3CLMUL})
	}
}
