def test_samples_that_one_line_joins_in_a_loop_are_replayed(audit_script):
    result = audit_script("""
      CUSTOMERS
      parts = []
      for _ in range(2):
          parts += [pd.concat([df[df.churn == 0].sample(40), df[df.churn == 1].sample(40)])]
      test = df.loc[pd.concat(parts).index.unique()]
      train = df.drop(test.index)
      SCORE FRAMES
    """)
    assert result.verdict == "pass"
