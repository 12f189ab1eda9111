# Works on the oldest open issue that is labelled "loopx", and sees its pull request through CI and review.
# Copy it to .github/workflows. docs/pull-requests.md says what it needs.
name: loopx

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

concurrency: loopx

permissions:
  contents: read

jobs:
  night:
    # A goal belongs to a machine and a directory, so the runner must be the same one each night.
    runs-on: [self-hosted, linux]
    timeout-minutes: 360
    env:
      # Not the job's own token: what that pushes starts no CI run.
      GH_TOKEN: ${{ secrets.LOOPX_FORGE_TOKEN }}
      DEEPSEEK_API_KEY: ${{ secrets.DEEPSEEK_API_KEY }}
      GIT_AUTHOR_NAME: loopx
      GIT_AUTHOR_EMAIL: loopx@example.com
      GIT_COMMITTER_NAME: loopx
      GIT_COMMITTER_EMAIL: loopx@example.com
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          # Otherwise a token is left where an agent can read it.
          persist-credentials: false

      - name: Choose an issue
        id: issue
        run: |
          number=$(gh issue list --label loopx --search sort:created-asc --limit 1 --json number --jq '.[0].number // empty')
          echo "number=$number" >> "$GITHUB_OUTPUT"

      - name: Work, and watch the pull request
        if: steps.issue.outputs.number != ''
        env:
          NUMBER: ${{ steps.issue.outputs.number }}
        run: |
          goal="issue-$NUMBER"
          # Exit 3 means that a person is needed. The second command says so on the pull request.
          loopx run --goal-id "$goal" --issue "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/issues/$NUMBER" \
            --isolated --plan --validate "npm test" --max-total-tokens 5000000 || [ $? -eq 3 ]
          loopx pr --goal-id "$goal" --watch --for 2h

      - name: Stop the bus
        if: always()
        run: loopx serve --stop
