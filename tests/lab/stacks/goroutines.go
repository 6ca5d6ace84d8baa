// Goroutines that block, grow their stacks and panic. See jumps.c.
package main

var effects int

//go:noinline
func inPinger() { effects++ }

//go:noinline
func inPonger() { effects++ }

//go:noinline
func atBottom() { effects++ }

//go:noinline
func afterPanic() { effects++ }

//go:noinline
func grow(left int) {
	var ballast [64]int
	if left == 0 {
		atBottom()
		return
	}
	grow(left - 1)
	effects += ballast[left%64]
}

//go:noinline
func survive() {
	defer func() { recover() }()
	panic("on purpose")
}

//go:noinline
func answer(ping, pong chan int) {
	<-ping
	inPonger()
	pong <- 0
}

//go:noinline
func ponger(ping, pong chan int) {
	for {
		answer(ping, pong)
	}
}

func main() {
	ping, pong := make(chan int), make(chan int)
	go ponger(ping, pong)
	for round := 0; round < 20; round++ {
		ping <- 0
		<-pong
		inPinger()
		grow(50)
		survive()
		afterPanic()
	}
}
