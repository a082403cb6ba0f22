- name: price
  input: It costs 49.90, at the café
  text_contains: 49.90
  max_tokens: 1500
  max_cost: 0.05
  note: Model-labelled
- name: letter
  input: |-
    Dear shop,
    it is "broken"
  text_contains: [Dear shop, broken]
  max_tokens: 1500
  max_cost: 0.05
- name: date
  input: 2026-03-04 is TRUE
  text_contains: 2026-03-04
  max_tokens: 1500
  max_cost: 0.05
- name: refund
  turns:
    - input: call find
      calls: [find]
      max_tokens: 1500
      max_cost: 0.05
    - input: 'call refund {"cents": 5}'
      approve: refund
      calls:
        - refund: {cents: 5}
      max_tokens: 1500
      max_cost: 0.05
- name: paint
  input: call ask
  answer_with: [2, 007]
  text_contains: 007
  max_tokens: 1500
  max_cost: 0.05
