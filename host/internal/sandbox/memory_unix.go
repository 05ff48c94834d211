//go:build unix

package sandbox

import "golang.org/x/sys/unix"

func mapMemory(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

// commitMemory has nothing to do: the system supplies pages as they are touched.
func commitMemory([]byte) error { return nil }

func unmapMemory(mapped []byte) error { return unix.Munmap(mapped) }
