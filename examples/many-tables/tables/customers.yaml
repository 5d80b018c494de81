columns:
  - name: id
    type: bigint
  - name: postcode
    type: string
renames:
  - from: zip
    to: postcode
