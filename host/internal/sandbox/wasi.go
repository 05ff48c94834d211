package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
)

const wasiModule = "wasi_snapshot_preview1"

type errno uint16

const (
	success          errno = 0
	badDescriptor    errno = 8
	invalidArgument  errno = 28
	notSupportedHere errno = 52
)

const (
	stdin = iota
	stdout
	stderr
)

const (
	// maxVectors bounds the buffers in one write, as IOV_MAX does, and the
	// subscriptions in one poll.
	maxVectors = 1024
	// chunkBytes is how much an import handles between two looks at the deadline.
	chunkBytes = 4 << 10
	// goMemoryPercent of the limit is where Go's collector starts to work hard,
	// leaving room for what it does not count.
	goMemoryPercent = 80
)

var little = binary.LittleEndian

// wasiFunctions is all of WASI preview 1, so that any standard library links.
var wasiFunctions = map[string]hostFunction{
	"args_get":          always("ii", success),
	"args_sizes_get":    wasi("ii", func(in *instance, a []uint64) errno { return in.putSizes(a, 0, 0) }),
	"environ_get":       wasi("ii", (*instance).environGet),
	"environ_sizes_get": wasi("ii", func(in *instance, a []uint64) errno { return in.putSizes(a, 1, len(in.environment())) }),
	"clock_res_get":     wasi("ii", (*instance).clockResolution),
	"clock_time_get":    wasi("iIi", (*instance).clockTime),
	"poll_oneoff":       wasi("iiii", (*instance).poll),
	"random_get":        wasi("ii", (*instance).random),
	"fd_fdstat_get":     wasi("ii", (*instance).describeStream),
	"fd_read":           wasi("iiii", (*instance).read),
	"fd_write":          wasi("iiii", (*instance).write),
	"sched_yield":       always("", success),
	"proc_raise":        always("i", notSupportedHere),
	"proc_exit": {"i", "", func(_ context.Context, a []uint64) {
		panic(fault(fmt.Sprintf("exited with code %d", int32(a[0]))))
	}},

	"fd_advise":               always("iIIi", badDescriptor),
	"fd_allocate":             always("iII", badDescriptor),
	"fd_close":                always("i", badDescriptor),
	"fd_datasync":             always("i", badDescriptor),
	"fd_fdstat_set_flags":     always("ii", badDescriptor),
	"fd_fdstat_set_rights":    always("iII", badDescriptor),
	"fd_filestat_get":         always("ii", badDescriptor),
	"fd_filestat_set_size":    always("iI", badDescriptor),
	"fd_filestat_set_times":   always("iIIi", badDescriptor),
	"fd_pread":                always("iiiIi", badDescriptor),
	"fd_prestat_dir_name":     always("iii", badDescriptor),
	"fd_prestat_get":          always("ii", badDescriptor),
	"fd_pwrite":               always("iiiIi", badDescriptor),
	"fd_readdir":              always("iiiIi", badDescriptor),
	"fd_renumber":             always("ii", badDescriptor),
	"fd_seek":                 always("iIii", badDescriptor),
	"fd_sync":                 always("i", badDescriptor),
	"fd_tell":                 always("ii", badDescriptor),
	"path_create_directory":   always("iii", badDescriptor),
	"path_filestat_get":       always("iiiii", badDescriptor),
	"path_filestat_set_times": always("iiiiIIi", badDescriptor),
	"path_link":               always("iiiiiii", badDescriptor),
	"path_open":               always("iiiiiIIii", badDescriptor),
	"path_readlink":           always("iiiiii", badDescriptor),
	"path_remove_directory":   always("iii", badDescriptor),
	"path_rename":             always("iiiiii", badDescriptor),
	"path_symlink":            always("iiiii", badDescriptor),
	"path_unlink_file":        always("iii", badDescriptor),
	"sock_accept":             always("iii", badDescriptor),
	"sock_recv":               always("iiiiii", badDescriptor),
	"sock_send":               always("iiiii", badDescriptor),
	"sock_shutdown":           always("ii", badDescriptor),
}

func wasi(params string, run func(in *instance, args []uint64) errno) hostFunction {
	return hostFunction{params, "i", func(ctx context.Context, stack []uint64) {
		in := caller(ctx)
		stack[0] = uint64(run(in, stack))
		in.chargeImport(0)
	}}
}

func always(params string, result errno) hostFunction {
	return wasi(params, func(*instance, []uint64) errno { return result })
}

func (in *instance) putSizes(args []uint64, count, bytes int) errno {
	little.PutUint32(in.bytes(args[0], 4), uint32(count))
	little.PutUint32(in.bytes(args[1], 4), uint32(bytes))
	return success
}

func (in *instance) environment() string {
	return fmt.Sprintf("GOMEMLIMIT=%d\x00", in.limits.MemoryBytes/100*goMemoryPercent)
}

func (in *instance) environGet(args []uint64) errno {
	variable := in.environment()
	little.PutUint32(in.bytes(args[0], 4), uint32(args[1]))
	copy(in.bytes(args[1], uint64(len(variable))), variable)
	return success
}

// inChunks keeps the deadline in force over a large buffer.
func (in *instance) inChunks(b []byte, use func([]byte)) {
	for len(b) > 0 {
		n := min(len(b), chunkBytes)
		use(b[:n])
		in.chargeImport(n)
		b = b[n:]
	}
}

func (in *instance) random(args []uint64) errno {
	in.inChunks(in.bytes(args[0], args[1]), func(b []byte) { rand.Read(b) })
	return success
}

func (in *instance) describeStream(args []uint64) errno {
	const statBytes, characterDevice = 24, 2
	if uint32(args[0]) > stderr {
		return badDescriptor
	}
	stat := in.bytes(args[1], statBytes)
	clear(stat)
	stat[0] = characterDevice
	return success
}

// read finds standard input empty.
func (in *instance) read(args []uint64) errno {
	if uint32(args[0]) != stdin {
		return badDescriptor
	}
	clear(in.bytes(args[3], 4))
	return success
}

func (in *instance) write(args []uint64) errno {
	const vectorBytes = 8
	stream := uint32(args[0])
	if stream != stdout && stream != stderr {
		return badDescriptor
	}
	if uint32(args[2]) > maxVectors {
		return invalidArgument
	}
	written := 0
	for v := in.array(args[1], args[2], vectorBytes); len(v) > 0; v = v[vectorBytes:] {
		text := in.bytes(uint64(little.Uint32(v)), uint64(little.Uint32(v[4:])))
		in.inChunks(text, func(b []byte) { in.output.write(stream, b) })
		written += len(text)
	}
	little.PutUint32(in.bytes(args[3], 4), uint32(written))
	return success
}
