package keys

// Baked says, for each set, which spec has come through a bake in this datacenter, and
// how long that was.
const Baked Tree = Approvals + "baked/"
