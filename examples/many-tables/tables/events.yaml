format: iceberg
columns:
  - name: at
    type: timestamp
  - name: page
    type: string
