package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// cpu is the processor time used so far by this program and by Postgres. It is 0 on systems other than Linux.
type cpu struct{ own, postgres time.Duration }

func readCPU(server int) cpu {
	used := cpu{cpuOf("self"), cpuOf(strconv.Itoa(server))}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", server))
	for child := range strings.FieldsSeq(string(children)) {
		used.postgres += cpuOf(child)
	}
	return used
}

// cpuOf includes the children that have ended.
func cpuOf(process string) (used time.Duration) {
	stat, _ := os.ReadFile("/proc/" + process + "/stat")
	_, rest, _ := strings.Cut(string(stat), ") ")
	if fields := strings.Fields(rest); len(fields) > 14 {
		for _, field := range fields[11:15] {
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return used
}
