package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"
)

// describeMachine prints what the figures depend on, and refuses a scratch folder that is in memory.
func (b *bench) describeMachine() {
	volume, err := disk.Usage(b.dir)
	b.check(err)
	if volume.Fstype == "tmpfs" || volume.Fstype == "ramfs" {
		b.fatalf("%s is in memory, where fsync is free: give -dir a folder on a disk", b.parent)
	}
	processors, err := cpu.Info()
	b.check(err)
	memory, err := mem.VirtualMemory()
	b.check(err)
	kernel, err := host.KernelVersion()
	b.check(err)
	busy, err := load.Avg()
	b.check(err)
	b.source = b.output(b.command("go", "list", "-m", "-f", "{{.Dir}}", "loopx"))

	t := table{{"What", "This run"}}
	t.add(
		"Processor",
		fmt.Sprintf("%d cores, %s; load average %.2f at the start", runtime.NumCPU(), processors[0].ModelName, busy.Load1),
	)
	t.add("Memory", fmt.Sprintf("%.0f GiB", float64(memory.Total)/(1<<30)))
	t.add("System", fmt.Sprintf("%s/%s %s", runtime.GOOS, runtime.GOARCH, kernel))
	t.add("Append 4 KiB and fsync", millis(b.measureFsync()))
	t.add("loopx", b.output(b.command("git", "-C", b.source, "describe", "--always", "--dirty")))
	t.add("Built with", runtime.Version()+", NATS server "+moduleVersion("github.com/nats-io/nats-server/v2"))
	t.add("git", strings.TrimPrefix(b.output(b.command("git", "version")), "git version "))
	t.print("Machine", "")
}

func (b *bench) measureFsync() time.Duration {
	const appends = 200
	file, err := os.Create(filepath.Join(b.dir, "fsync"))
	b.check(err)
	defer file.Close()
	before := diskFlushes()
	took := medians(appends, func() time.Duration {
		started := time.Now()
		_, err := file.Write(make([]byte, 4096))
		b.check(err)
		b.check(file.Sync())
		return time.Since(started)
	})
	b.countsFlushes = diskFlushes()-before >= appends
	return took[0]
}

// diskFlushes returns how often the disks were told to empty their caches. Only Linux says, and
// only of a disk that has a cache.
func diskFlushes() (total int) {
	const column = 18
	stats, _ := os.ReadFile("/proc/diskstats")
	for line := range strings.Lines(string(stats)) {
		if fields := strings.Fields(line); len(fields) > column {
			flushes, _ := strconv.Atoi(fields[column])
			total += flushes
		}
	}
	return total
}

// flushDisks keeps the writing of fixtures from going on behind a measurement.
func flushDisks() { syscall.Sync() }

func moduleVersion(path string) string {
	if info, built := debug.ReadBuildInfo(); built {
		for _, module := range info.Deps {
			if module.Path == path {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return "of an unknown version"
}

// build compiles the product as its users do, with its own go.mod.
func (b *bench) build() {
	b.program = filepath.Join(b.dir, "loopx")
	b.output(b.command("go", "build", "-C", b.source, "-o", b.program, "./cmd/loopx"))
}

func (b *bench) userCache(name string) string {
	cache, err := os.UserCacheDir()
	b.check(err)
	return filepath.Join(cache, name)
}

// install returns the folder of a conda-forge package in the user's cache, and fetches it if need be.
func (b *bench) install(spec string) string {
	prefix := filepath.Join(b.userCache("loopx-bench"), strings.ReplaceAll(spec, "=", "-"))
	finished := filepath.Join(prefix, "installed")
	if _, err := os.Stat(finished); err == nil {
		return prefix
	}
	b.check(os.RemoveAll(prefix))
	log.Print("  installing ", spec)
	b.micromamba(prefix, "--channel", "conda-forge", spec)
	b.write(finished, "")
	return prefix
}

func (b *bench) micromamba(prefix string, what ...string) {
	create := b.command("micromamba", append([]string{"create", "--yes", "--quiet", "--prefix", prefix}, what...)...)
	if create.Err != nil {
		b.fatalf("the peers are installed with micromamba: put it on PATH, or leave them out with -only")
	}
	b.output(create)
}
