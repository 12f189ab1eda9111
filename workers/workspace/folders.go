package workspace

import (
	"slices"
	"strings"

	"loopx/workers/workspace/disk"
)

// What an ignored folder is for, by its name.
var (
	dependencyFolders = []string{
		"node_modules", ".venv", "venv", "vendor", ".yarn", ".pnpm-store", "bower_components", ".bundle", "Pods",
		"deps", ".tox", ".nox", ".eggs", ".terraform", ".dart_tool",
	}
	// outputFolders may hold what was built from sources that are gone, so a check could pass on them.
	outputFolders = []string{
		"target", "build", "_build", "_deps", ".build", "dist", "obj", "coverage", "htmlcov", ".nyc_output", ".cache",
		".next", ".nuxt", ".svelte-kit", ".vite", ".vite-temp",
	}
	// cacheFolders belong to tools that know what each thing in them was made from.
	cacheFolders = []string{
		pythonCache, ".pytest_cache", ".mypy_cache", ".ruff_cache", ".gradle", ".turbo", ".parcel-cache", ".zig-cache",
	}
	// cacheMarks say the same of the folder that holds them.
	cacheMarks = []string{"CACHEDIR.TAG", "CMakeCache.txt", "build.ninja"}
)

const pythonCache = "__pycache__"

func holdsDependencies(folder *disk.Entry) bool {
	return slices.Contains(dependencyFolders, folder.Name) || folder.Child("pyvenv.cfg") != nil
}

// isCache reports whether a folder may stay as a copy last had it.
func isCache(parent, folder *disk.Entry) bool {
	if !folder.IsDir() || holdsDependencies(folder) {
		return false
	}
	gradle := parent.Child("build.gradle") != nil || parent.Child("build.gradle.kts") != nil
	next := parent.Name == ".next" && folder.Name == "cache"
	return slices.Contains(cacheFolders, folder.Name) || gradle && folder.Name == "build" || next ||
		slices.ContainsFunc(cacheMarks, func(mark string) bool { return folder.Child(mark) != nil })
}

// isBuilt reports whether a folder holds what a build can make again.
func isBuilt(folder *disk.Entry) bool {
	return isCache(&disk.Entry{}, folder) || slices.Contains(outputFolders, folder.Name)
}

// isGenerated reports whether an ignored folder in dir holds dependencies or what was built. Among sources, a plain
// word such as "build" may well name more of them.
func isGenerated(dir string, folder *disk.Entry) bool {
	plainWord := !strings.ContainsAny(folder.Name, "._")
	if plainWord && strings.Contains("/"+dir, "/src/") {
		return false
	}
	return holdsDependencies(folder) || isBuilt(folder) || strings.HasSuffix(folder.Name, ".egg-info")
}

// inOutput reports whether an ignored path is, or lies in, a folder that the project's own build fills.
func inOutput(file string) bool {
	for name := range strings.SplitSeq(file, "/") {
		if slices.Contains(dependencyFolders, name) {
			return false
		}
		if slices.Contains(outputFolders, name) || slices.Contains([]string{"lib", "out", "bin", "generated"}, name) {
			return true
		}
	}
	return false
}

// isScratch reports whether a folder is one that tools fill among dependencies, by merely running.
func isScratch(name string) bool {
	return slices.Contains([]string{pythonCache, ".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}, name)
}
