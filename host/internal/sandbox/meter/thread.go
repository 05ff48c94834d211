package meter

// dispatcher is the shape in which Go's compiler writes a function's branches:
//
//	loop
//	  block ... block
//	    local.get $pc  br_table ...
//	  end  code  end  code ...
//	end
//
// where a jump is `i32.const K  local.set $pc  br $loop`. Nothing but the
// br_table runs between such a jump and the end of the block that K selects,
// and no label carries values. So while that block is open, branching straight
// to it does the same in any module. Only jumps backwards then need fuel.
type dispatcher struct {
	loop    int // position of the loop, or noBlock if there is none
	table   int // position of the br_table, or noBlock if there is no dispatcher
	pc      uint32
	targets []int // for each K the position of its block; the last is the default
	// closed says that every branch to the loop is a jump of the form above.
	closed bool
}

// find looks for the shape at the start of a function. A function with calls
// but no jumps has the blocks and the br_table without the loop.
func (d *dispatcher) find(f *function) {
	*d = dispatcher{loop: noBlock, table: noBlock, targets: d.targets[:0]}
	const prologue = 8 // instructions that may come first
	at := 0
	for at < min(prologue, len(f.list)-1) && f.list[at].op != opBlock && f.list[at].op != opLoop {
		at++
	}
	loop, first := noBlock, at
	for ; (f.list[at].op == opBlock || f.list[at].op == opLoop) && f.list[at].arg == typeVoid; at++ {
		if f.list[at].op == opLoop {
			loop, first = at, at+1
		}
	}
	if f.list[at].op != opLocalGet || f.list[at+1].op != opBrTable {
		return
	}
	r := reader{rest: f.code[f.list[at+1].from+1:]}
	for range r.u32() + 1 {
		block := at - 1 - int(r.u32())
		if block < first {
			return
		}
		d.targets = append(d.targets, block)
	}
	d.loop, d.table, d.pc = loop, at+1, f.list[at].arg
	for _, block := range d.targets {
		f.list[f.list[block].link].dispatched = true
	}
	if loop == noBlock {
		return
	}
	jumps := 0
	for i := d.table; i < len(f.list); i++ {
		if _, ok := d.target(f, i); ok {
			jumps++
		}
	}
	d.closed = jumps == f.list[loop].jumps
}

// target returns the block selected by the jump that ends at position i.
func (d *dispatcher) target(f *function, i int) (block int, ok bool) {
	if d.loop == noBlock || f.list[i].op != opBr || f.list[i].link != d.loop {
		return 0, false
	}
	constant, set := f.list[i-2], f.list[i-1]
	if constant.op != opI32Const || set.op != opLocalSet || set.arg != d.pc {
		return 0, false
	}
	return d.targets[min(constant.arg, uint32(len(d.targets)-1))], true
}
