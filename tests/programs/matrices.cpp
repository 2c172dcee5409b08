/* OpenCV: it opens the loader at run time, and passes a matrix as a buffer with an offset and a stride. */
#include <cstdio>
#include <opencv2/core.hpp>

int main() {
    cv::Mat noise(64, 64, CV_32F);
    cv::randu(noise, 0, 1);
    cv::UMat whole, sum, turned;
    noise.copyTo(whole);
    cv::add(whole(cv::Rect(0, 0, 32, 32)), whole(cv::Rect(7, 9, 32, 32)), sum);
    cv::transpose(sum, turned);
    std::printf("%a\n", turned.getMat(cv::ACCESS_READ).at<float>(3, 5));
}
