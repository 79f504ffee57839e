v: old
