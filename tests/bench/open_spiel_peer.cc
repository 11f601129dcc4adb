/* OpenSpiel's own MCTS, with an evaluator that costs nothing. From Python it can only be given
 * random rollouts, which would be most of its time. This is built against the wheel's headers, and
 * loaded beside its pyspiel.so. */
#include "open_spiel/algorithms/mcts.h"

namespace
{

using namespace open_spiel;

class Uniform : public algorithms::Evaluator
{
  public:
    std::vector<double> Evaluate(const State &) override
    {
        return {0, 0};
    }

    ActionsAndProbs Prior(const State &state) override
    {
        std::vector<Action> actions = state.LegalActions();
        ActionsAndProbs priors;

        priors.reserve(actions.size());
        for (Action action : actions)
            priors.emplace_back(action, 1.0 / static_cast<double>(actions.size()));
        return priors;
    }
};

} // namespace

/* Plays games against itself, and returns how many simulations they took. */
extern "C" long play(const char *name, int games, int simulations, int most_plies)
{
    const double c_puct = 2.5;
    const int memory_megabytes = 1000;
    const bool solves = true;
    const int seed = 1;
    std::shared_ptr<const Game> game = LoadGame(std::string(name));
    algorithms::MCTSBot bot(*game, std::make_shared<Uniform>(), c_puct, simulations,
                            memory_megabytes, solves, seed, false,
                            algorithms::ChildSelectionPolicy::PUCT, 0.3, 0.25);
    long total = 0;

    for (int number = 0; number < games; number++) {
        std::unique_ptr<State> state = game->NewInitialState();

        for (int ply = 0; ply < most_plies && !state->IsTerminal(); ply++) {
            std::unique_ptr<algorithms::SearchNode> root = bot.MCTSearch(*state);

            total += root->explore_count;
            state->ApplyAction(root->BestChild().action);
        }
    }
    return total;
}
