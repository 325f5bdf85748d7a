//! The coefficients of the methods.

/// An explicit Runge–Kutta method. Its last row gives the new state, so its last stage is the
/// derivative there, and the first of the next step.
pub struct Tableau {
    /// The weights of the earlier stages, for each stage from the second on.
    pub rows: &'static [&'static [f64]],
    /// The time of each of those stages.
    pub times: &'static [f64],
    /// The weights that give the local error, and any second set of a lower order.
    pub errors: &'static [&'static [f64]],
}

/// Tsitouras, Comput. Math. Appl. 62, 770, 2011.
pub const TSIT5: Tableau = Tableau {
    rows: &[
        &[0.161],
        &[-0.008480655492356989, 0.335480655492357],
        &[2.8971530571054935, -6.359448489975075, 4.3622954328695815],
        &[5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525],
        &[
            5.86145544294642,
            -12.92096931784711,
            8.159367898576159,
            -0.071584973281401,
            -0.028269050394068383,
        ],
        &[
            0.09646076681806523,
            0.01,
            0.4798896504144996,
            1.379008574103742,
            -3.290069515436081,
            2.324710524099774,
        ],
    ],
    times: &[0.161, 0.327, 0.9, 0.9800255409045097, 1.0, 1.0],
    errors: &[&[
        -0.001780011052225777,
        -0.0008164344596567469,
        0.007880878010261995,
        -0.1447110071732629,
        0.5823571654525552,
        -0.45808210592918697,
        1.0 / 66.0,
    ]],
};

/// Dormand and Prince's method of order 8, with the estimates of orders 5 and 3 from Hairer,
/// Nørsett and Wanner, Solving Ordinary Differential Equations I, §II.10.
pub const DOP853: Tableau = Tableau {
    rows: &[
        &[0.05260015195876773],
        &[0.0197250569845379, 0.0591751709536137],
        &[0.02958758547680685, 0.0, 0.08876275643042054],
        &[0.2413651341592667, 0.0, -0.8845494793282861, 0.924834003261792],
        &[0.037037037037037035, 0.0, 0.0, 0.17082860872947386, 0.12546768756682242],
        &[0.037109375, 0.0, 0.0, 0.17025221101954405, 0.06021653898045596, -0.017578125],
        &[
            0.03709200011850479,
            0.0,
            0.0,
            0.17038392571223998,
            0.10726203044637328,
            -0.015319437748624402,
            0.008273789163814023,
        ],
        &[
            0.6241109587160757,
            0.0,
            0.0,
            -3.3608926294469414,
            -0.868219346841726,
            27.59209969944671,
            20.154067550477894,
            -43.48988418106996,
        ],
        &[
            0.47766253643826434,
            0.0,
            0.0,
            -2.4881146199716677,
            -0.590290826836843,
            21.230051448181193,
            15.279233632882423,
            -33.28821096898486,
            -0.020331201708508627,
        ],
        &[
            -0.9371424300859873,
            0.0,
            0.0,
            5.186372428844064,
            1.0914373489967295,
            -8.149787010746927,
            -18.52006565999696,
            22.739487099350505,
            2.4936055526796523,
            -3.0467644718982196,
        ],
        &[
            2.273310147516538,
            0.0,
            0.0,
            -10.53449546673725,
            -2.0008720582248625,
            -17.9589318631188,
            27.94888452941996,
            -2.8589982771350235,
            -8.87285693353063,
            12.360567175794303,
            0.6433927460157636,
        ],
        &[
            0.054293734116568765,
            0.0,
            0.0,
            0.0,
            0.0,
            4.450312892752409,
            1.8915178993145003,
            -5.801203960010585,
            0.3111643669578199,
            -0.1521609496625161,
            0.20136540080403034,
            0.04471061572777259,
        ],
    ],
    times: &[
        0.05260015195876773,
        0.0789002279381516,
        0.1183503419072274,
        0.2816496580927726,
        0.3333333333333333,
        0.25,
        0.3076923076923077,
        0.6512820512820513,
        0.6,
        0.8571428571428571,
        1.0,
        1.0,
    ],
    errors: &[
        &[
            0.01312004499419488,
            0.0,
            0.0,
            0.0,
            0.0,
            -1.2251564463762044,
            -0.4957589496572502,
            1.6643771824549864,
            -0.35032884874997366,
            0.3341791187130175,
            0.08192320648511571,
            -0.022355307863886294,
        ],
        &[
            -0.18980075407240762,
            0.0,
            0.0,
            0.0,
            0.0,
            4.450312892752409,
            1.8915178993145003,
            -5.801203960010585,
            -0.4226823213237919,
            -0.1521609496625161,
            0.20136540080403034,
            0.02265179219836082,
        ],
    ],
};

/// The classical method. Its error is its distance from the third-order one that ends on the new state.
/// That is blind to changes with time alone, which its distance from the midpoint rule shows.
pub const RK4: Tableau = Tableau {
    rows: &[&[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0], &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0]],
    times: &[0.5, 0.5, 1.0, 1.0],
    errors: &[
        &[0.0, 0.0, 0.0, 1.0 / 6.0, -1.0 / 6.0],
        &[1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0, 1.0 / 6.0],
    ],
};

/// One stage of a Rosenbrock method, in the form that needs no product with the Jacobian.
pub struct RosenbrockStage {
    pub time: f64,
    /// The weights of the earlier stages in its state.
    pub state: &'static [f64],
    /// Their weights in its right-hand side.
    pub coupling: &'static [f64],
    /// The weight of `∂f/∂t`.
    pub drift: f64,
}

/// The diagonal of RODAS, from Hairer and Wanner, Solving Ordinary Differential Equations II, §VI.4.
pub const RODAS_GAMMA: f64 = 0.25;

/// Its stages. The last one is the local error, and takes its own state to the new one.
pub const RODAS: [RosenbrockStage; 6] = [
    RosenbrockStage { time: 0.0, state: &[], coupling: &[], drift: 0.25 },
    RosenbrockStage { time: 0.386, state: &[1.544], coupling: &[-5.6688], drift: -0.1043 },
    RosenbrockStage {
        time: 0.21,
        state: &[0.9466785280815826, 0.2557011698983284],
        coupling: &[-2.430093356833875, -0.2063599157091915],
        drift: 0.1035,
    },
    RosenbrockStage {
        time: 0.63,
        state: &[3.314825187068521, 2.896124015972201, 0.9986419139977817],
        coupling: &[-0.1073529058151375, -9.594562251023355, -20.47028614809616],
        drift: -0.0362,
    },
    RosenbrockStage {
        time: 1.0,
        state: &[1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895],
        coupling: &[7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616],
        drift: 0.0,
    },
    RosenbrockStage {
        time: 1.0,
        state: &[1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895, 1.0],
        coupling: &[
            8.083246795921522,
            -7.981132988064893,
            -31.52159432874371,
            16.31930543123136,
            -6.058818238834054,
        ],
        drift: 0.0,
    },
];

#[test]
fn explicit_methods_integrate_powers_up_to_their_order() {
    for (tableau, order) in [(TSIT5, 5), (DOP853, 8), (RK4, 4)] {
        let times = || [0.0_f64].iter().chain(tableau.times);
        for (row, time) in tableau.rows.iter().zip(tableau.times) {
            assert!((row.iter().sum::<f64>() - time).abs() < 2e-14);
        }
        let moment = |weights: &[f64], power| {
            weights.iter().zip(times()).map(|(w, c)| w * c.powi(power)).sum::<f64>()
        };
        for power in 0..order {
            assert!(
                (moment(tableau.rows[tableau.rows.len() - 1], power) - 1.0 / f64::from(power + 1))
                    .abs()
                    < 1e-14
            );
        }
        assert!(
            tableau
                .errors
                .iter()
                .all(|weights| (0..2).all(|power| moment(weights, power).abs() < 1e-14))
        );
    }
}
