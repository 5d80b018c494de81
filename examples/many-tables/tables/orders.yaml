description: One row for each order
columns:
  - name: id
    type: bigint
  - name: amount
    type: decimal(12,2)
    comment: In euros
  - name: priority
    type: int
partition_keys:
  - name: dt
    type: string
fill:
  priority: 1
