name: Packages

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --locked --out dist
      - name: Use the wheel
        run: |
          python -m pip install dist/*.whl
          python scripts/graphene.py examples/graphene/graphene_hr.dat
          python -m tercet check --backend cpu
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          command: sdist
          args: --out dist
      - name: Build and use the source package, outside the checkout
        run: |
          cd "$RUNNER_TEMP"
          python -m pip install "$GITHUB_WORKSPACE"/dist/*.tar.gz
          python "$GITHUB_WORKSPACE/scripts/graphene.py" "$GITHUB_WORKSPACE/examples/graphene/graphene_hr.dat"
          python -m tercet check --backend cpu
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist

  c:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      # macOS has gfortran only under the name with its version.
      FC: gfortran-14
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/install-c tercet
      - name: Use the libraries
        run: |
          cmake -S examples/c -B build -DCMAKE_PREFIX_PATH="$PWD/tercet"
          cmake --build build
          build/batched_eigh | grep 'the gap is 1.000000'
          build/silicon_bands | grep 'The indirect gap is 0.82'
          build/pressure | grep 'Step 3'
      - run: tar -czf tercet-c.tar.gz tercet
      - uses: actions/upload-artifact@v4
        with:
          name: c-${{ matrix.runner }}
          path: tercet-c.tar.gz
